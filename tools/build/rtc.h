// hipRTC and NVRTC, the compilers that come with a GPU's runtime. Their interfaces differ in little
// but names.
#pragma once

#include <optional>

#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {

// The library that the loader finds, or else that of the ROCm or CUDA installation.
std::optional<Compiler> find_rtc(Toolchain toolchain);

struct RtcResult {
  std::string code;  // a bare code object; empty after a failure
  std::string log;
};

RtcResult compile_with_rtc(const fs::path& library, const fs::path& source,
                           std::vector<std::string> options);

}  // namespace pyhip_aot::tools
