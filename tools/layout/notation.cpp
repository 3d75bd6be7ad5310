#include "tools/layout/notation.h"

#include <cctype>
#include <span>
#include <variant>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using device::ByMode;
using device::Layout;
using device::Tuple;

// The arguments of one call. A Tuple is a shape that was given no strides.
class Operands {
 public:
  using Value = std::variant<Tuple, Layout, ByMode>;

  static Layout as_layout(const Value& value) {
    if (const auto* shape = std::get_if<Tuple>(&value)) return column_major(*shape);
    if (const auto* layout = std::get_if<Layout>(&value)) return *layout;
    refuse("by_mode(...) is no layout; it goes second in a compose, a divide or a product");
  }

  Layout layout(size_t index) const { return as_layout(values[index]); }

  Tuple shape(size_t index) const {
    if (const auto* shape = std::get_if<Tuple>(&values[index])) return *shape;
    refuse("argument {} of {} must have no strides", index + 1, name);
  }

  int number(size_t index) const {
    if (shape(index).count != 1) refuse("argument {} of {} must be a number", index + 1, name);
    return shape(index).items[0];
  }

  ByMode modes(size_t index) const {
    if (const auto* modes = std::get_if<ByMode>(&values[index])) return *modes;
    refuse("argument {} of {} must be a by_mode(...)", index + 1, name);
  }

  bool is_by_mode() const { return std::holds_alternative<ByMode>(values[1]); }

  std::string_view name;
  std::vector<Value> values = {};
};

struct LayoutOperation {
  std::string_view name;
  size_t arguments;  // 0 for any number
  Operands::Value (*apply)(const Operands&);
};

using Value = Operands::Value;
constexpr LayoutOperation kLayoutOperations[] = {
    {"column_major", 1, [](const Operands& o) -> Value { return column_major(o.shape(0)); }},
    {"row_major", 1, [](const Operands& o) -> Value { return row_major(o.shape(0)); }},
    {"nest", 0,
     [](const Operands& o) -> Value {
       device::Modes modes;
       for (size_t i = 0; i < o.values.size(); ++i) modes.add(o.layout(i));
       return modes.nested();
     }},
    {"by_mode", 0,
     [](const Operands& o) -> Value {
       ByMode modes;
       for (size_t i = 0; i < o.values.size(); ++i) modes.add(o.layout(i));
       return modes;
     }},
    {"mode", 2, [](const Operands& o) -> Value { return o.layout(0).mode(o.number(1)); }},
    {"coalesce", 1, [](const Operands& o) -> Value { return coalesce(o.layout(0)); }},
    {"filter", 1, [](const Operands& o) -> Value { return filter(o.layout(0)); }},
    {"compose", 2,
     [](const Operands& o) -> Value {
       return o.is_by_mode() ? compose(o.layout(0), o.modes(1)) : compose(o.layout(0), o.layout(1));
     }},
    {"complement", 2,
     [](const Operands& o) -> Value { return complement(o.layout(0), o.number(1)); }},
    {"right_inverse", 1, [](const Operands& o) -> Value { return right_inverse(o.layout(0)); }},
    {"left_inverse", 1, [](const Operands& o) -> Value { return left_inverse(o.layout(0)); }},
    {"logical_divide", 2,
     [](const Operands& o) -> Value {
       return o.is_by_mode() ? logical_divide(o.layout(0), o.modes(1))
                             : logical_divide(o.layout(0), o.layout(1));
     }},
    {"logical_product", 2,
     [](const Operands& o) -> Value {
       return o.is_by_mode() ? logical_product(o.layout(0), o.modes(1))
                             : logical_product(o.layout(0), o.layout(1));
     }},
    {"zipped_divide", 2,
     [](const Operands& o) -> Value { return zipped_divide(o.layout(0), o.modes(1)); }},
    {"zipped_product", 2,
     [](const Operands& o) -> Value { return zipped_product(o.layout(0), o.modes(1)); }},
    {"blocked_product", 2,
     [](const Operands& o) -> Value { return blocked_product(o.layout(0), o.layout(1)); }},
    {"raked_product", 2,
     [](const Operands& o) -> Value { return raked_product(o.layout(0), o.layout(1)); }},
};

class LayoutParser {
 public:
  explicit LayoutParser(std::string_view text) : text_(text) {}

  Layout whole() {
    const Value result = value();
    if (peek() != '\0') expected("the end");
    return Operands::as_layout(result);
  }

 private:
  static constexpr int kDeepest = 32;

  Value value() {
    const bool is_call = std::isalpha(peek()) != 0;
    const size_t start = at_;
    try {
      if (is_call) return call();
      const Tuple shape = tuple();
      if (!take(':')) return shape;
      return Layout(shape, tuple());
    } catch (const device::LayoutError& error) {
      refuse("{}, in {}", error.cause, trim(text_.substr(start, at_ - start)));
    }
  }

  Value call() {
    Operands operands{word()};
    const LayoutOperation* operation = find_named(kOperations, operands.name);
    if (operation == nullptr)
      refuse("there is no operation '{}'; there are {}", operands.name, names_of(kOperations));
    list([&] { operands.values.push_back(value()); });
    if (operation->arguments != 0 && operands.values.size() != operation->arguments) {
      refuse("{} takes {}, not {}", operands.name,
             counted(static_cast<int64_t>(operation->arguments), "argument"),
             operands.values.size());
    }
    return operation->apply(operands);
  }

  Tuple tuple() {
    if (peek() != '(') return number();
    Tuple parts;
    list([&] { parts.append(tuple()); });
    parts.enclose();
    return parts;
  }

  // CuTe prints a constant as _4.
  int number() {
    take('_');
    const bool is_negative = take('-');
    if (std::isdigit(peek()) == 0) expected("a number or '('");
    const std::string_view digits = word();
    const std::optional<int64_t> number = parse_integer(digits);
    if (!number) refuse("'{}' is not a whole number below 2^31", digits);
    return device::checked_offset(*number) * (is_negative ? -1 : 1);
  }

  template <class ReadItem>
  void list(const ReadItem& read_item) {
    if (!take('(')) expected("'('");
    if (++depth_ > kDeepest) refuse("the layout has brackets over {} deep", kDeepest);
    do {
      read_item();
    } while (take(','));
    if (!take(')')) expected("',' or ')'");
    --depth_;
  }

  std::string_view word() {
    const size_t start = at_;
    while (std::isalnum(current()) != 0 || current() == '_') ++at_;
    return text_.substr(start, at_ - start);
  }

  unsigned char current() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  unsigned char peek() {
    while (std::isspace(current()) != 0) ++at_;
    return current();
  }

  bool take(unsigned char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) const {
    refuse("expected {} at character {} of the layout '{}'", what, at_ + 1, text_);
  }

  static constexpr std::span<const LayoutOperation> kOperations = kLayoutOperations;

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
};

std::string spell_tuple(const Tuple& tuple) {
  std::vector<std::string> items;
  items.reserve(tuple.count);
  for (int i = 0; i < tuple.count; ++i) {
    items.push_back(sprint("{}{}{}", std::string(tuple.opens[i], '('), tuple.items[i],
                           std::string(tuple.closes[i], ')')));
  }
  return join(items, ",");
}

}  // namespace

Layout evaluate_layout(std::string_view text) {
  try {
    return LayoutParser(text).whole();
  } catch (const device::LayoutError& error) {
    refuse("{}, in {}", error.cause, text);
  }
}

std::string spell_layout(const Layout& layout) {
  return spell_tuple(layout.shape) + ":" + spell_tuple(layout.stride);
}

}  // namespace pyhip_aot::tools
