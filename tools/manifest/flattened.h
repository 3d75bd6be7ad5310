// Writes a variant or a kernel back as TOML that extends nothing, with each line's origin beside
// it.
#pragma once

#include "tools/manifest/manifest.h"

namespace pyhip_aot::tools {

std::string spell_flattened(const VariantSpec& variant);
std::string spell_flattened(const KernelSpec& kernel);

}  // namespace pyhip_aot::tools
