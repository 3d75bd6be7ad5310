#include "tools/plan/recipes.h"

#include <algorithm>
#include <cctype>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Code object version 6 would need ROCm 6.3; a CUID would make the bytes depend on the path.
std::string amd_flags(const std::string& processor, Recipe recipe, bool is_rtc) {
  if (is_rtc) {
    return sprint(
        "-std=c++20 -O3 --offload-arch={} -fuse-cuid=none -mcode-object-version=5 -DPYHIP_AOT_AMD",
        processor);
  }
  if (recipe == Recipe::kCompileWithHipHeaders) {  // its device libraries set the version
    return sprint(
        "-std=c++17 -O3 --language=hip --offload-arch={} --cuda-device-only -fuse-cuid=none "
        "-DPYHIP_AOT_AMD -c",
        processor);
  }
  return sprint(
      "-std=c++20 -O3 --language=hip --offload-arch={} --cuda-device-only -nogpuinc -nogpulib "
      "-fuse-cuid=none -mcode-object-version=5 -DPYHIP_AOT_AMD -c",
      processor);
}

std::string nvidia_flags(const std::string& processor, bool is_rtc) {
  // Without -default-device, NVRTC takes a generic lambda for host code.
  if (is_rtc) return sprint("-std=c++20 -arch={} -default-device -DPYHIP_AOT_NVIDIA", processor);
  // The short -arch form adds a pass without the a of the name, which rejects wgmma; and ccache
  // takes -gencode for -g, and then never hits from another folder.
  return sprint("-std=c++20 -O3 -cubin --generate-code=arch=compute_{},code={} -DPYHIP_AOT_NVIDIA",
                processor.substr(processor.find('_') + 1), processor);
}

// A plain source becomes a library of its own. The sanitizers report to prelude/sim/source/hooks.h,
// and only without optimisation is each access and branch where the source has it.
std::string simulated_source_flags(const Target& target) {
  const std::string& name = target.architecture;
  const std::string dialect =
      target.family == "nvidia"
          ? sprint("-DPYHIP_AOT_NVIDIA -D__CUDACC__ -D__CUDA_ARCH__={}0",
                   name.substr(name.find('_') + 1, std::ranges::count_if(name, isdigit)))
          : sprint(
                "-DPYHIP_AOT_AMD -D__HIP__ -D__HIPCC__ -D__HIP_DEVICE_COMPILE__ "
                "-D__HIP_PLATFORM_AMD__ -D__{}__",
                name);
  return "-std=c++20 -O0 -w -fPIC -fvisibility=hidden -fdeclspec -femulated-tls -fno-exceptions "
         "-fsanitize=thread,alignment,array-bounds,integer-divide-by-zero "
         "-fno-sanitize-recover=undefined -fno-sanitize-link-runtime "
         "-fsanitize-coverage=bb,trace-pc,no-prune -mllvm=-tsan-distinguish-volatile "
         "-mllvm=-tsan-instrument-read-before-write -shared -s -Wl,--no-undefined "
         "-DPYHIP_AOT_SIM " +
         dialect;
}

}  // namespace

Recipe recipe_for(const KernelSpec& kernel, const Target& target) {
  if (kernel.form == KernelForm::kTemplate) return Recipe::kCompile;
  if (target.toolchain == Toolchain::kSimulator) return Recipe::kSimulate;
  const bool is_amd = target.toolchain == Toolchain::kAmd;
  if (kernel.form == KernelForm::kReady) return Recipe::kNone;
  if (kernel.form == KernelForm::kSource) {
    return kernel.needs_hip_headers && is_amd ? Recipe::kCompileWithHipHeaders : Recipe::kCompile;
  }
  if (!is_amd) {
    refuse("{}: kernel {} is AMDGPU assembly, which {} cannot run; limit its variant's `targets`",
           kernel.where, kernel.name, target.name);
  }
  return Recipe::kAssemble;
}

std::string name_of(Recipe recipe) {
  static constexpr std::array kNames = {"compile", "hipcc", "assemble", "simulate", "none"};
  return kNames.at(static_cast<size_t>(recipe));
}

std::vector<std::string> flags_for(const Target& target, Recipe recipe, bool is_rtc) {
  if (recipe == Recipe::kAssemble) {
    return {"--target=amdgcn-amd-amdhsa", "-mcpu=" + target.architecture, "-mcode-object-version=5",
            "-nostdlib"};
  }
  // The simulator's own code takes most of a run, so -O2 would only slow the build.
  std::string flags =
      sprint("-std=c++20 -O1 -fPIC -fvisibility=hidden -DPYHIP_AOT_{} -DPYHIP_AOT_SIM -c",
             target.family == "nvidia" ? "NVIDIA" : "AMD");
  if (recipe == Recipe::kSimulate) flags = simulated_source_flags(target);
  if (target.toolchain == Toolchain::kNvidia) flags = nvidia_flags(target.architecture, is_rtc);
  if (target.toolchain == Toolchain::kAmd) flags = amd_flags(target.architecture, recipe, is_rtc);
  flags += " -DPYHIP_AOT_" + upper(target.architecture);
  if (target.family != "nvidia") flags += " -DPYHIP_AOT_" + upper(target.family);
  for (const char* name : kCapabilities) {
    if (target.fact(name) != 0)
      flags += sprint(" -DPYHIP_AOT_{}={}", upper(name), target.fact(name));
  }
  // hipcc puts its words through a shell, which would eat the quotes.
  if (recipe != Recipe::kCompileWithHipHeaders)
    flags += sprint(" -DPYHIP_AOT_TARGET_NAME=\"{}\"", target.name);
  return split(flags, " ");
}

}  // namespace pyhip_aot::tools
