#include "tools/package/merge.h"

#include <set>

#include "tools/package/section_contents.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Section;

std::string compiler_of(const SectionContents& contents) {
  return contents.base->index().provenance()->compiler()->str() + " " + contents.flags;
}

// Why the rows of the two cannot share one section; empty if they can.
std::string find_mismatch(const SectionContents& earlier, const SectionContents& later) {
  const Section &a = *earlier.base, &b = *later.base;
  if (serialize(a.signature()) != serialize(b.signature())) return "their manifests differ";
  if (compiler_of(earlier) != compiler_of(later)) return "their compilers or flags differ";
  const int64_t before = earlier.shards.count, after = later.shards.count;
  if (before > 0 && after > 0 && before != after)
    return sprint("one is cut in {} shards, and the other in {}", before, after);
  if (before > 0 && after > 0 && earlier.shards.whole_digest != later.shards.whole_digest)
    return "they are shards of different tables, or of builds with different settings";
  for (uint32_t group = 0; group < a.index().groups()->size(); ++group) {
    if (general_configs(a, group) != general_configs(b, group))
      return "their general entries differ";
  }
  // One launch plan serves all the configurations of a variant.
  std::map<std::string, std::string> plans;
  for (const SectionContents* contents : {&earlier, &later}) {
    std::set<const Section*> sections;
    for (const auto& [name, config] : contents->configs) sections.insert(config.section);
    for (const Section* section : sections) {
      for (const format::Variant* variant : *section->index().variants()) {
        const std::string plan = serialize(*variant);
        if (plans.try_emplace(variant->name()->str(), plan).first->second != plan)
          return sprint("variant {} differs", variant->name()->str());
      }
    }
  }
  for (const auto& [name, config] : later.configs) {
    const auto known = earlier.configs.find(name);
    if (known != earlier.configs.end() && !is_same_plan(known->second, config))
      return sprint("configuration {} differs", name);
  }
  for (const auto& [name, kernel] : later.kernels) {
    const auto known = earlier.kernels.find(name);
    if (known != earlier.kernels.end() && !is_same_code(known->second, kernel))
      return sprint("kernel {} differs", name);
  }
  return "";
}

// The sections that several packages have for one target and op.
class SectionMerge {
 public:
  SectionMerge(const Section& first, bool overrides, Faults& faults)
      : merged_(first), overrides_(overrides), faults_(faults) {}

  void add(const Section& section) {
    const SectionContents later(section);
    if (const std::string mismatch = find_mismatch(merged_, later); !mismatch.empty())
      return replace_with(section, mismatch);
    merged_.configs.insert(later.configs.begin(), later.configs.end());
    for (const auto& [name, kernel] : later.kernels) {
      if (overrides_ || !merged_.kernels.contains(name)) merged_.kernels[name] = kernel;
    }
    if (merged_.shards.count == 0) merged_.shards = later.shards;
    merged_.shards.held.insert(later.shards.held.begin(), later.shards.held.end());
    merged_.source_checksums.insert(later.source_checksums.begin(), later.source_checksums.end());
    for (const auto& [key, row] : later.rows) add_row(section, key, row);
  }

  const Shards& shards() const { return merged_.shards; }
  SectionBytes write() const { return write_section(merged_); }

 private:
  void start_from(const Section& section) {
    merged_ = SectionContents(section);
    origins_.clear();
  }

  void replace_with(const Section& section, const std::string& mismatch) {
    const std::string cause =
        sprint("{}: {} and {} were not built alike ({})", section.title(),
               merged_.base->package().name(), section.package().name(), mismatch);
    if (!overrides_) {
      return faults_.add(
          cause + "; rebuild one, open them as layers, or give --override to keep the later alone");
    }
    print_note(cause + "; keeping the later alone");
    start_from(section);
  }

  void add_row(const Section& section, const RowKey& key, const RowValue& row) {
    const auto [known, is_new] = merged_.rows.try_emplace(key, row);
    if (is_new || overrides_) {
      known->second = row;
      origins_[key] = &section;
    } else if (known->second != row) {
      const Section* origin = origins_.contains(key) ? origins_[key] : merged_.base;
      faults_.add(
          sprint("{}: the row {} conflicts: {} has {}, and {} has {}; --override takes the later",
                 section.title(), spell_row(section, key), origin->package().name(),
                 spell_row(known->second), section.package().name(), spell_row(row)));
    }
  }

  SectionContents merged_;
  std::map<RowKey, const Section*> origins_;  // of the rows that are not the base's
  bool overrides_;
  Faults& faults_;
};

}  // namespace

std::vector<SectionBytes> merge_sections(std::span<const Section> sections, MergeRules rules) {
  std::map<std::string, std::vector<Section>> by_title;
  for (const Section& section : sections) by_title[section.title()].push_back(section);
  Faults faults;
  std::vector<SectionBytes> merged;
  std::map<std::string, std::vector<std::string>> titles_lacking;  // by the shards
  for (const auto& [title, same] : by_title) {
    Shards shards;
    if (same.size() == 1) {
      shards = SectionContents(same[0]).shards;
      merged.push_back(copy_checked_section(same[0]));
    } else {
      SectionMerge merge(same[0], rules.overrides, faults);
      for (const Section& section : std::span(same).subspan(1)) merge.add(section);
      shards = merge.shards();
      merged.push_back(merge.write());
    }
    if (shards.lacks_some() && !rules.is_partial) titles_lacking[shards.missing()].push_back(title);
  }
  faults.throw_if_any();
  for (const auto& [shards, titles] : titles_lacking) {
    faults.add(sprint("{}{}: missing shard {}; add the rest, or give --partial", titles[0],
                      titles.size() > 1 ? sprint(" and {} more", titles.size() - 1) : "", shards));
  }
  faults.throw_if_any();
  return merged;
}

bool holds_rows_of(std::span<const Section> sections, const Section& other) {
  std::map<RowKey, RowValue> missing = SectionContents(other).rows;
  bool has_op = false;
  for (const Section& section : sections) {
    if (section.title() != other.title()) continue;
    has_op = true;
    for (const auto& [key, row] : SectionContents(section).rows) missing.erase(key);
  }
  return has_op && missing.empty();
}

}  // namespace pyhip_aot::tools
