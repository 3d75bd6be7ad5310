// The files that a kernel is made from.
#pragma once

#include <set>

#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {

// `file` and what it names in #include, .include and .incbin, for compilers that do not list what
// they read. This ignores #if, so it may list more. Paths are relative to `folder`, or absolute.
std::set<fs::path> scan_includes(const fs::path& file, const std::vector<fs::path>& search_path,
                                 const fs::path& folder = "");

// Relative to the plan's folder, or absolute. Of a kernel that is compiled, they are known only
// once it has been.
std::vector<std::string> sources_of(const PlannedKernel& kernel, const PlannedTarget& target);

}  // namespace pyhip_aot::tools
