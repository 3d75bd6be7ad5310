// Clang's offload bundles, which hold an AMD code object for each of several targets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pyhip_aot::tools {

struct BundleEntry {
  std::string target;  // "gfx942", or "gfx942:xnack-"
  std::string code;
};

bool is_bundle(std::string_view file);  // plain or compressed

// The bundle's AMD code objects, of which there is at least one.
std::vector<BundleEntry> unbundle(std::string_view bundle);

// The bare code object that `file` has for the processor; `file` itself unless it is a bundle.
std::string code_for(std::string_view file, std::string_view processor);

// "gfx942:xnack-" from "hipv4-amdgcn-amd-amdhsa--gfx942:xnack-"; empty for another triple.
std::string target_after_triple(std::string_view id);

inline std::string_view processor_of(std::string_view target) {
  return target.substr(0, target.find(':'));
}

}  // namespace pyhip_aot::tools
