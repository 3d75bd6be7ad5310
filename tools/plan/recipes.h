// How a kernel becomes a code object. Each recipe has its own compiler and flags.
#pragma once

#include "tools/manifest/manifest.h"
#include "tools/manifest/target.h"

namespace pyhip_aot::tools {

enum class Recipe : uint8_t { kCompile, kCompileWithHipHeaders, kAssemble, kSimulate, kNone };

struct Compiler {
  fs::path program;
  std::string version;  // "clang 22.1.8"
  bool is_rtc = false;  // then `program` is the library of hipRTC or NVRTC
};

Recipe recipe_for(const KernelSpec& kernel, const Target& target);
std::string name_of(Recipe recipe);
std::vector<std::string> flags_for(const Target& target, Recipe recipe, bool is_rtc);

}  // namespace pyhip_aot::tools
