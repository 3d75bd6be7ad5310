// A section taken apart by name, so that rows can be dropped, joined and compared without a
// compiler. It points into its sections, which must outlive it.
#pragma once

#include <compare>
#include <map>

#include "tools/package/package_writer.h"
#include "tools/package/shards.h"

namespace pyhip_aot::tools {

// An entry of an index, with the section that gives its positions their meaning.
template <class Entry>
struct Held {
  const runtime::Section* section;
  const Entry* entry;
};

struct RowKey {
  uint32_t group;
  std::vector<int64_t> point;  // the dimensions, then the CU count

  auto operator<=>(const RowKey&) const = default;
};

struct RowValue {
  std::string config;
  format::Source source = format::Source::Model;

  bool operator==(const RowValue&) const = default;
};

struct SectionContents {
  explicit SectionContents(const runtime::Section& section);

  const runtime::Section* base;  // gives the signature, the general entries and the provenance
  std::string flags;
  Shards shards;
  std::set<uint64_t> source_checksums;
  std::map<RowKey, RowValue> rows;
  std::map<std::string, Held<format::Config>> configs;
  std::map<std::string, Held<format::Kernel>> kernels;
};

RowKey row_key(const runtime::Section& section, uint32_t group, uint32_t row);
std::string spell_options(const runtime::Section& section, uint32_t group);  // "dtype=bf16"
std::string spell_row(const runtime::Section& section, const RowKey& key);   // "m=1 ... cus=304"
std::string spell_row(const RowValue& value);  // "gemm.tiled.bm64 (measured)"

// The configurations of a group's general entries, in the order in which they are tried.
std::vector<std::string> general_configs(const runtime::Section& section, uint32_t group);

// Whether two configurations would launch the same kernels in the same way.
bool is_same_plan(const Held<format::Config>& a, const Held<format::Config>& b);
bool is_same_code(const Held<format::Kernel>& a, const Held<format::Kernel>& b);

// Laid out as a build would, with just the kernels that the rows and the general entries use.
SectionBytes write_section(const SectionContents& contents);

}  // namespace pyhip_aot::tools
