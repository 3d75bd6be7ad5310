#include "tools/build/toolchains.h"

#include "tools/build/rtc.h"
#include "tools/support/process.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kNewestClangTried = 30;
constexpr int kOldestClangTried = 20;

Command clang_candidates() {
  Command names;
  for (int major = kNewestClangTried; major >= kOldestClangTried; --major) {
    names.push_back(sprint("clang++-{}", major));
  }
  names.insert(names.end(), {"clang++", "amdclang++"});
  for (const std::string& rocm : {environment("ROCM_PATH"), std::string("/opt/rocm")}) {
    if (!rocm.empty())
      names.insert(names.end(), {rocm + "/llvm/bin/clang++", rocm + "/lib/llvm/bin/clang++"});
  }
  return names;
}

Command hipcc_candidates() {
  Command names = {"hipcc", "amdclang++"};
  for (const std::string& rocm : {environment("ROCM_PATH"), std::string("/opt/rocm")}) {
    if (!rocm.empty()) names.insert(names.end(), {rocm + "/bin/hipcc", rocm + "/bin/amdclang++"});
  }
  return names;
}

Command nvcc_candidates() {
  Command names = {"nvcc"};
  for (const std::string& cuda : {environment("CUDA_HOME"), std::string("/usr/local/cuda")}) {
    if (!cuda.empty()) names.push_back(cuda + "/bin/nvcc");
  }
  return names;
}

// "22.1.8" from "Debian clang version 22.1.8 (1)" or "release 13.0, V13.0.88".
std::string version_in(std::string_view banner) {
  for (const std::string_view lead : {"clang version ", ", V"}) {
    const size_t at = banner.find(lead);
    if (at == banner.npos) continue;
    const std::string_view rest = banner.substr(at + lead.size());
    return std::string(rest.substr(0, rest.find_first_not_of("0123456789.")));
  }
  return "";
}

int64_t rank_of(const std::string& version) {
  const std::vector<std::string> parts = split(version, ".");
  if (parts.size() < 2) return 0;
  return (parse_integer(parts[0]).value_or(0) * 100) + parse_integer(parts[1]).value_or(0);
}

const char* compiler_name(const Target& target) {
  return target.toolchain == Toolchain::kNvidia ? "nvcc" : "clang";
}

std::string oldest(std::string_view compiler, const Target& target) {
  return sprint("{} {}.{} or later", compiler, target.oldest_compiler / 100,
                target.oldest_compiler % 100);
}

}  // namespace

Toolchains::Toolchains(ToolchainChoices choices) : choices_(std::move(choices)) {
  if (choices_.clang.empty()) choices_.clang = environment("PYHIP_AOT_CLANG");
  if (choices_.nvcc.empty()) choices_.nvcc = environment("PYHIP_AOT_NVCC");
  if (choices_.hipcc.empty()) choices_.hipcc = environment("PYHIP_AOT_HIPCC");
  if (choices_.python.empty()) choices_.python = environment("PYHIP_AOT_PYTHON");
  if (choices_.launcher.empty()) choices_.launcher = environment("PYHIP_AOT_LAUNCHER");
}

std::optional<Compiler> Toolchains::find_offline_compiler(const Target& target) {
  const bool is_nvidia = target.toolchain == Toolchain::kNvidia;
  const std::string& chosen = is_nvidia ? choices_.nvcc : choices_.clang;
  if (chosen == "none") return std::nullopt;
  Command names = {chosen};
  if (chosen.empty()) names = is_nvidia ? nvcc_candidates() : clang_candidates();
  for (const std::string& name : names) {
    const std::optional<fs::path> program = find_program(name);
    if (!program) continue;
    const auto [known, is_new] = versions_.try_emplace(*program);
    if (is_new) known->second = version_in(capture({*program, "--version"}).output);
    if (rank_of(known->second) >= target.oldest_compiler) {
      return Compiler{*program, sprint("{} {}", compiler_name(target), known->second)};
    }
  }
  return std::nullopt;
}

bool Toolchains::uses_rtc(const Target& target) const {
  return choices_.uses_rtc && target.toolchain != Toolchain::kSimulator;
}

std::optional<Compiler> Toolchains::find_compiler(const Target& target) {
  if (!uses_rtc(target)) return find_offline_compiler(target);
  std::optional<Compiler> found = find_rtc(target.toolchain);
  // NVRTC is numbered as nvcc is. hipRTC does not say which clang it holds.
  if (found && target.toolchain == Toolchain::kNvidia &&
      rank_of(split(found->version, " ").back()) < target.oldest_compiler) {
    return std::nullopt;
  }
  return found;
}

Compiler Toolchains::hip_compiler(const Target& target) const {
  const Command names = choices_.hipcc.empty() ? hipcc_candidates() : Command{choices_.hipcc};
  for (const std::string& name : names) {
    const std::optional<fs::path> program = find_program(name);
    if (!program) continue;
    // Given no target, hipcc goes looking for a GPU.
    const std::string version = version_in(
        capture({*program, "--offload-arch=" + target.architecture, "--version"}).output);
    if (!version.empty()) {
      return {*program, sprint("{} (clang {})", program->filename().string(), version)};
    }
  }
  refuse(
      "a kernel with hip_headers needs hipcc or amdclang++, and none was found (tried {}); "
      "install one, name it with --hipcc, or use --compiler rtc",
      join(names));
}

Compiler Toolchains::compiler(const Target& target, Recipe recipe) {
  const bool is_rtc = uses_rtc(target) && recipe != Recipe::kAssemble;
  if (recipe == Recipe::kCompileWithHipHeaders && !is_rtc) return hip_compiler(target);
  const std::optional<Compiler> found =
      is_rtc ? find_compiler(target) : find_offline_compiler(target);
  if (found) return *found;
  if (is_rtc) {
    refuse("{} needs {}, and none was found; add its folder to LD_LIBRARY_PATH, or set {}",
           target.name, compiler_needed(target, is_rtc),
           target.toolchain == Toolchain::kNvidia ? "CUDA_HOME" : "ROCM_PATH");
  }
  refuse("{} needs {}, and none was found; install it, or name it with --{}", target.name,
         compiler_needed(target), compiler_name(target));
}

std::string Toolchains::compiler_needed(const Target& target, bool is_rtc) {
  if (!is_rtc) return oldest(compiler_name(target), target);
  return target.toolchain == Toolchain::kNvidia ? oldest("NVRTC", target) : "hipRTC (libhiprtc.so)";
}

std::vector<std::string> Toolchains::launcher() const { return split(choices_.launcher, " ;"); }

fs::path Toolchains::python() const {
  const Command names =
      choices_.python.empty() ? Command{"python3", "/usr/bin/python3"} : Command{choices_.python};
  for (const std::string& name : names) {
    const std::optional<fs::path> program = find_program(name);
    constexpr const char* kFindJinja = "from importlib import util; util.find_spec('jinja2').name";
    if (program && capture({*program, "-c", kFindJinja}).succeeded) return *program;
  }
  refuse("no Python with Jinja2 was found (tried {}); install python3-jinja2, or give --python",
         join(names));
}

fs::path Toolchains::ninja() {
  for (const char* name : {"ninja", "ninja-build"}) {
    if (const std::optional<fs::path> program = find_program(name)) return *program;
  }
  refuse("Ninja was not found; install ninja-build");
}

}  // namespace pyhip_aot::tools
