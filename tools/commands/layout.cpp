// `layout`: works out a layout, and draws it with its bank conflicts.
#include "stock_targets.h"
#include "tools/commands/commands.h"
#include "tools/layout/access.h"
#include "tools/layout/notation.h"
#include "tools/layout/picture.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kLargestTile = 65536;

struct LayoutOptions : Options {
  std::string layout;
  std::string swizzle;
  std::string fragment;
  int bytes = 4;
  int vector = 1;
  bool is_write = false;
};

device::Swizzle swizzle_of(const std::string& text) {
  if (text.empty()) return {};
  std::vector<int> numbers;
  for (const std::string& part : split(text, ", ")) {
    const int64_t number = parse_integer(part).value_or(-1);
    numbers.push_back(number < 0 || number > INT32_MAX ? -1 : static_cast<int>(number));
  }
  if (numbers.size() != 3 || contains(numbers, -1))
    throw UsageError("--swizzle takes BITS,BASE,SHIFT, such as 3,3,3");
  return {numbers[0], numbers[1], numbers[2]};
}

class LayoutReport {
 public:
  explicit LayoutReport(const LayoutOptions& options)
      : options_(options),
        tile_(evaluate_layout(options.layout)),
        rows_(tile_.rank() == 1 ? 1 : tile_.mode(0).size()) {
    report_.add("layout", spell_layout(tile_))
        .add("size", tile_.size())
        .add("cosize", tile_.cosize());
    const device::Swizzle swizzle = swizzle_of(options.swizzle);
    const bool has_access = !options.fragment.empty() || !options.targets.empty();
    if (tile_.size() > kLargestTile) {
      if (has_access) refuse("conflicts are counted in tiles of at most {} elements", kLargestTile);
      print_note(sprint("a layout of over {} elements is not drawn", kLargestTile));
      return;
    }
    for (int index = 0; index < tile_.size(); ++index) offsets_.push_back(swizzle(tile_(index)));
    add_offsets();
    if (has_access) add_access();
  }

  void print() const {
    print_line(report_.render(options_.format));
    if (options_.format != Format::kTable) return;
    for (const std::string& picture : pictures_) print_line(picture);
  }

 private:
  void add_picture(std::string_view title, const std::vector<std::string>& labels) {
    pictures_.push_back(sprint("\n{}\n{}", title, draw_tile(rows_, labels)));
  }

  void add_offsets() {
    Listing listing{{"index", "offset"}};
    std::vector<std::string> labels;
    for (const int offset : offsets_) {
      listing.rows.push_back({labels.size(), offset});
      labels.push_back(std::to_string(offset));
    }
    if (options_.format != Format::kTable) report_.add("offsets", std::move(listing));
    add_picture("offsets", labels);
  }

  // Unless given, a thread has each row; or of a single mode, each element.
  device::Fragment fragment() const {
    const int columns = tile_.size() / rows_;
    if (!options_.fragment.empty()) return {rows_, columns, evaluate_layout(options_.fragment)};
    const int threads = tile_.mode(0).size();
    return {rows_, columns, device::column_major({threads, tile_.size() / threads})};
  }

  void add_access() {
    const TileAccess access{offsets_, fragment(), options_.bytes, options_.vector,
                            options_.is_write};
    if (access.fragment.layout.size() > kLargestTile)
      refuse("a fragment may have at most {} values in all", kLargestTile);
    const std::vector<std::string> owners = owner_labels(access.fragment);
    add_picture("threads and values", owners);

    std::vector<std::string> targets = options_.targets;
    if (targets.empty()) {
      for (const runtime::StockTarget& target : runtime::kStockTargets)
        targets.emplace_back(target.name);
    }
    Listing listing{{"target", "instructions", "conflicts"}};
    for (const std::string& target : targets) {
      const BankReport banks = count_conflicts(access, target);
      listing.rows.push_back({target, banks.instructions, banks.conflicts});
      if (options_.targets.empty() || banks.conflicts == 0) continue;
      std::vector<std::string> marks;
      marks.reserve(owners.size());
      for (size_t i = 0; i < owners.size(); ++i)
        marks.emplace_back(banks.is_in_conflict[i] ? "X" : owners[i] == "." ? "." : "o");
      add_picture(sprint("on {}, X shares a bank with another lane's access", target), marks);
    }
    report_.add("banks", std::move(listing));
  }

  const LayoutOptions& options_;
  device::Layout tile_;
  int rows_;
  std::vector<int> offsets_;
  Report report_;
  std::vector<std::string> pictures_;
};

bool layout_command(const LayoutOptions& options) {
  try {
    LayoutReport(options).print();
  } catch (const device::LayoutError& error) {
    refuse("{}", error.cause);
  }
  return true;
}

}  // namespace

void add_layout_command(CommandLine& line) {
  auto command =
      line.add("layout", layout_command, "Work out a layout, and draw it with its bank conflicts");
  LayoutOptions& own = command.own;
  command.add("LAYOUT", own.layout, "Such as (8,8):(8,1), or zipped_divide((8,8), by_mode(2,4))")
      .required()
      .add("--swizzle", own.swizzle, "BITS,BASE,SHIFT, applied to the offsets")
      .add("--fragment", own.fragment,
           "A thread-value layout over the tile [a thread for each row]")
      .add("--bytes", own.bytes, "The size of an element [4]")
      .add("--vector", own.vector, "The values of a thread that one instruction moves [1]")
      .add("--write", own.is_write, "Count the conflicts of stores, and not of loads")
      .targets()
      .format();
}

}  // namespace pyhip_aot::tools
