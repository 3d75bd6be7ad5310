// `merge`: one package from several, whether they divide targets, ops or the rows of a table.
#include <set>

#include "tools/commands/common.h"
#include "tools/pack/section_contents.h"

namespace pyhip_aot::tools {
namespace {

using runtime::Section;

struct MergeOptions : Options {
  bool overrides = false;
  bool is_partial = false;
};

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

// `merge -o *.pkg`, with the output's name forgotten, would write over the first of the inputs.
void check_output_is_no_input(const MergeOptions& options,
                              const std::map<std::string, std::vector<Section>>& by_title) {
  if (!options.output_comes_first) return;
  PackagePointer old;
  Faults().attempt("", [&] { old = runtime::Package::open(options.output); });
  if (!old) return;
  const auto is_kept = [&](const Section& section) {
    if (!by_title.contains(section.title())) return false;
    std::map<RowKey, RowValue> lost = SectionContents(section).rows;
    for (const Section& input : by_title.at(section.title())) {
      for (const auto& [key, row] : SectionContents(input).rows) lost.erase(key);
    }
    return lost.empty();
  };
  if (options.words.size() > 1 && std::ranges::all_of(chosen_sections(old, options), is_kept))
    return;
  throw UsageError(sprint(
      "-o {} looks like an input, and what it holds would be lost; to replace it, put -o last",
      options.output));
}

bool merge_command(const MergeOptions& options) {
  std::map<std::string, std::vector<Section>> by_title;
  for (const std::string& path : options.words) {
    for (const Section& section : chosen_sections(runtime::Package::open(path), options))
      by_title[section.title()].push_back(section);
  }
  check_output_is_no_input(options, by_title);

  Faults faults;
  std::vector<SectionBytes> merged;
  std::map<std::string, std::vector<std::string>> titles_lacking;  // by the shards
  for (const auto& [title, sections] : by_title) {
    Shards shards;
    if (sections.size() == 1) {
      shards = SectionContents(sections[0]).shards;
      merged.push_back(copy_checked_section(sections[0]));
    } else {
      SectionMerge merge(sections[0], options.overrides, faults);
      for (const Section& section : std::span(sections).subspan(1)) merge.add(section);
      shards = merge.shards();
      merged.push_back(merge.write());
    }
    if (shards.lacks_some() && !options.is_partial)
      titles_lacking[shards.missing()].push_back(title);
  }
  faults.throw_if_any();
  for (const auto& [shards, titles] : titles_lacking) {
    faults.add(sprint("{}{}: missing shard {}; add the rest, or give --partial", titles[0],
                      titles.size() > 1 ? sprint(" and {} more", titles.size() - 1) : "", shards));
  }
  faults.throw_if_any();
  print_line(write_package(options.output, std::move(merged)));
  return true;
}

}  // namespace

void add_merge_command(CommandLine& line) {
  auto merge = line.add("merge", merge_command, "Join packages into one");
  merge.add("PKG", merge.own.words, "The .pkg files").required().output("The package to write");
  merge.add("--override", merge.own.overrides, "Where packages conflict, take the later one");
  merge.add("--partial", merge.own.is_partial, "Allow some shards of a build to be missing");
}

}  // namespace pyhip_aot::tools
