#include "tools/build/rtc.h"

#include <dlfcn.h>
#include <link.h>

#include <array>

#include "tools/support/process.h"

namespace pyhip_aot::tools {
namespace {

// Each compiler has these built in, and cannot read the installed ones.
constexpr std::array kBuiltInHeaders = {"hip/hip_runtime.h", "hip/hip_fp16.h", "cuda_runtime.h"};

std::vector<std::string> library_candidates(Toolchain toolchain) {
  const bool is_nvidia = toolchain == Toolchain::kNvidia;
  std::vector<std::string> folders = {"", is_nvidia ? "/usr/local/cuda/lib64/" : "/opt/rocm/lib/"};
  if (const std::string home = environment(is_nvidia ? "CUDA_HOME" : "ROCM_PATH"); !home.empty()) {
    folders.insert(folders.begin(), {home + "/lib64/", home + "/lib/"});
  }
  const auto names = is_nvidia ? std::array{"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}
                               : std::array{"libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6"};
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const char* name : names) candidates.push_back(folder + name);
  }
  return candidates;
}

// It stays loaded: neither library survives being closed.
class RtcLibrary {
 public:
  explicit RtcLibrary(const fs::path& file)
      : file_(file), handle_(dlopen(file.c_str(), RTLD_LAZY)) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): it is per thread
    if (handle_ == nullptr) refuse("cannot load {}: {}", file.string(), dlerror());
    is_nvidia_ = dlsym(handle_, "nvrtcVersion") != nullptr;
  }

  bool is_nvidia() const { return is_nvidia_; }

  template <class... Arguments>
  int attempt(std::string_view name, Arguments... arguments) const {
    void* function = dlsym(handle_, full_name(name).c_str());
    if (function == nullptr) {
      refuse("{} has no {}, so it is neither hipRTC nor NVRTC", file_.string(), full_name(name));
    }
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  template <class... Arguments>
  void call(std::string_view name, Arguments... arguments) const {
    if (const int status = attempt(name, arguments...); status != 0) {
      refuse("{} failed with status {}", full_name(name), status);
    }
  }

  std::string fetch(const std::string& name, void* program) const {
    size_t size = 0;
    call(name + "Size", program, &size);
    std::string bytes(size, '\0');
    if (size > 0) call(name, program, bytes.data());
    return bytes;
  }

 private:
  std::string full_name(std::string_view name) const {
    return sprint("{}{}", is_nvidia_ ? "nvrtc" : "hiprtc", name);
  }

  fs::path file_;
  void* handle_;
  bool is_nvidia_ = false;
};

std::string version_of(const fs::path& file) {
  const RtcLibrary library(file);
  if (!library.is_nvidia()) {  // hiprtcVersion says 9.0 in every release
    const std::string name = fs::canonical(file).filename();
    const size_t suffix = name.find(".so.");
    return suffix == name.npos ? "hipRTC" : "hipRTC " + name.substr(suffix + 4);
  }
  int major = 0;
  int minor = 0;
  library.call("Version", &major, &minor);
  return sprint("NVRTC {}.{}", major, minor);
}

}  // namespace

std::optional<Compiler> find_rtc(Toolchain toolchain) {
  for (const std::string& candidate : library_candidates(toolchain)) {
    void* handle = dlopen(candidate.c_str(), RTLD_LAZY);
    link_map* loaded = nullptr;
    if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0)
      continue;
    const fs::path file = fs::absolute(loaded->l_name);
    return Compiler{file, version_of(file), /*is_rtc=*/true};
  }
  return std::nullopt;
}

RtcResult compile_with_rtc(const fs::path& library, const fs::path& source,
                           std::vector<std::string> options) {
  const RtcLibrary rtc(library);
  // For cuda_fp16.h and its like, where the toolkit is installed too.
  const fs::path toolkit_headers = library.parent_path().parent_path() / "include";
  if (rtc.is_nvidia() && fs::exists(toolkit_headers / "cuda_fp16.h")) {
    options.push_back("-I" + toolkit_headers.string());
  }
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  std::array<const char*, kBuiltInHeaders.size()> contents = {};
  contents.fill("\n");

  void* program = nullptr;
  const std::string text = read_file(source);
  const std::string name = source.filename();
  rtc.call("CreateProgram", &program, text.c_str(), name.c_str(), static_cast<int>(contents.size()),
           contents.data(), kBuiltInHeaders.data());
  const int status =
      rtc.attempt("CompileProgram", program, static_cast<int>(words.size()), words.data());
  RtcResult result = {"", rtc.fetch("GetProgramLog", program)};
  std::erase(result.log, '\0');
  if (status == 0) result.code = rtc.fetch(rtc.is_nvidia() ? "GetCUBIN" : "GetCode", program);
  rtc.call("DestroyProgram", &program);
  return result;
}

}  // namespace pyhip_aot::tools
