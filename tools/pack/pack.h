// Checks a target's compiled kernels against its plan, and packs them.
#pragma once

#include <string>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

// The bytes of a package with the plan's one target. Reports every kernel that disagrees with it.
// A package at `earlier` saves time, and changes nothing in the result.
std::string pack_target(const fs::path& plan_file, const fs::path& earlier);

}  // namespace pyhip_aot::tools
