// One package's sections from those of several, whether they divide targets, ops or a table's rows.
#pragma once

#include <span>

#include "tools/package/package_writer.h"

namespace pyhip_aot::tools {

struct MergeRules {
  bool overrides = false;   // where two conflict, the later wins
  bool is_partial = false;  // some shards of a build may be missing
};

std::vector<SectionBytes> merge_sections(std::span<const runtime::Section> sections,
                                         MergeRules rules);

// Whether the merge of `sections` would have the op of `other`, and a row for each of its keys.
bool holds_rows_of(std::span<const runtime::Section> sections, const runtime::Section& other);

}  // namespace pyhip_aot::tools
