// `diff`: the sections, rows and kernels that differ between two packages.
#include <set>

#include "tools/commands/common.h"
#include "tools/package/section_contents.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Section;

struct DiffOptions : Options {
  std::string other;
  bool checks = false;
};

// What a package says of one thing, as named values.
using Facts = std::vector<std::pair<std::string, std::string>>;

enum class Kind : uint8_t { kSection, kGeneral, kRow, kConfig, kKernel };
constexpr std::array<const char*, 5> kKindNames = {"section", "general", "row", "config", "kernel"};

struct Subject {
  std::string target;
  std::string op;
  Kind kind;
  std::string name;

  auto operator<=>(const Subject&) const = default;
};

using Inventory = std::map<Subject, Facts>;

std::string hex(uint64_t digest) { return sprint("{:016x}", digest); }

Facts facts_of(const Section& section) {
  const format::Index& index = section.index();
  return {{"bytes", std::to_string(section.size())},
          {"rows", std::to_string(index.rows()->size())},
          {"kernels", std::to_string(index.kernels()->size())},
          {"compiler", index.provenance()->compiler()->str()},
          {"flags", index.provenance()->flags()->str()},
          {"signature", hex(runtime::checksum(bytes_of(serialize(section.signature()))))},
          {"source_digest", hex(index.provenance()->source_digest())}};
}

Facts facts_of(const format::Index& index, const format::Kernel& kernel) {
  return {
      {"registers", std::to_string(kernel.registers())},
      {"lds_bytes", std::to_string(kernel.static_shared_bytes() + kernel.dynamic_shared_bytes())},
      {"spills", std::to_string(kernel.spills())},
      {"scratch_bytes", std::to_string(kernel.scratch_bytes())},
      {"threads", std::to_string(kernel.threads())},
      {"code_bytes", std::to_string(index.images()->Get(kernel.image())->bytes())},
      {"digest", hex(kernel.digest())}};
}

Facts facts_of(const format::Index& index, const format::Config& config) {
  std::string plan = serialize(*index.variants()->Get(config.variant()));
  for (const int64_t constant : *config.constants()) plan += sprint(" {}", constant);
  return {{"launch_plan", hex(runtime::checksum(bytes_of(plan)))}};
}

void take_stock(const Section& section, Inventory& inventory) {
  const format::Index& index = section.index();
  const auto add = [&](Kind kind, std::string name, Facts facts) {
    inventory[{std::string(section.target()), std::string(section.op()), kind, std::move(name)}] =
        std::move(facts);
  };
  add(Kind::kSection, "", facts_of(section));
  for (uint32_t group = 0; group < index.groups()->size(); ++group) {
    add(Kind::kGeneral, spell_options(section, group),
        {{"configs", join(general_configs(section, group), " ")}});
  }
  const SectionContents contents(section);
  for (const auto& [key, row] : contents.rows) {
    add(Kind::kRow, spell_row(section, key),
        {{"config", row.config}, {"source", lower(EnumNameSource(row.source))}});
  }
  for (const auto& [name, config] : contents.configs)
    add(Kind::kConfig, name, facts_of(index, *config.entry));
  for (const auto& [name, kernel] : contents.kernels)
    add(Kind::kKernel, name, facts_of(index, *kernel.entry));
}

Inventory inventory_of(const PackagePointer& package) {
  Inventory inventory;
  for (const format::SectionEntry* entry : package->entries())
    take_stock(Section(package, *entry), inventory);
  return inventory;
}

// Of two sets of facts, those that differ; of one alone, those worth reading.
std::string spell_facts(const Facts* facts, const Facts* other) {
  static const std::set<std::string> kOpaque = {"flags", "signature", "source_digest", "digest"};
  std::vector<std::string> shown;
  for (size_t i = 0; facts != nullptr && i < facts->size(); ++i) {
    const auto& [name, value] = (*facts)[i];
    if (other != nullptr ? (*other)[i].second != value : !kOpaque.contains(name))
      shown.push_back(sprint("{}={}", name, value));
  }
  return join(shown, " ");
}

Listing compare(const Inventory& before, const Inventory& after) {
  const auto find = [](const Inventory& inventory, const Subject& subject) {
    const auto found = inventory.find(subject);
    return found != inventory.end() ? &found->second : nullptr;
  };
  std::set<Subject> subjects;
  for (const Inventory* inventory : {&before, &after}) {
    for (const auto& [subject, facts] : *inventory) subjects.insert(subject);
  }
  Listing changes = {{"target", "op", "kind", "change", "name", "before", "after"}};
  for (const Subject& subject : subjects) {
    const Facts* old_facts = find(before, subject);
    const Facts* new_facts = find(after, subject);
    const bool is_in_both = old_facts != nullptr && new_facts != nullptr;
    if (is_in_both && *old_facts == *new_facts) continue;
    // A whole section that comes or goes is one line, and rows already name their configurations.
    const Subject section = {subject.target, subject.op, Kind::kSection, ""};
    if (subject != section && !(before.contains(section) && after.contains(section))) continue;
    if (subject.kind == Kind::kConfig && !is_in_both) continue;
    const char* presence = old_facts == nullptr ? "added" : "removed";
    changes.rows.push_back({subject.target, subject.op,
                            kKindNames.at(static_cast<size_t>(subject.kind)),
                            is_in_both ? "changed" : presence, subject.name,
                            spell_facts(old_facts, new_facts), spell_facts(new_facts, old_facts)});
  }
  return changes;
}

bool diff_command(const DiffOptions& options) {
  const PackagePointer before = runtime::Package::open(options.package);
  const PackagePointer after = runtime::Package::open(options.other);
  const bool is_identical = std::ranges::equal(before->read(0, before->size()).bytes(),
                                               after->read(0, after->size()).bytes());
  Listing changes = compare(inventory_of(before), inventory_of(after));
  Report report;
  report.add("identical", is_identical)
      .add("bytes_before", before->size())
      .add("bytes_after", after->size());
  if (!changes.rows.empty() || options.format == Format::kJson)
    report.add("changes", std::move(changes));
  print_line(report.render(options.format));
  return is_identical || !options.checks;
}

}  // namespace

void add_diff_command(CommandLine& line) {
  auto diff =
      line.add("diff", diff_command, "Compare two packages: rows, kernels, registers, sizes");
  diff.add("A", diff.own.package, "The earlier .pkg file").required();
  diff.add("B", diff.own.other, "The later one").required().format();
  diff.add("--check", diff.own.checks, "Exit with 1 unless they are identical");
}

}  // namespace pyhip_aot::tools
