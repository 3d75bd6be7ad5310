#include "runtime/drivers/library.h"

#include <dlfcn.h>
#include <link.h>

#include <array>
#include <climits>
#include <cstdio>

#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

std::string path_in_process(std::string_view stem) {
  // The callback runs under the loader's lock, so it must not allocate and throw.
  struct Search {
    std::string_view stem;
    std::array<char, PATH_MAX> path;
  } search = {stem, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* data) {
        auto& state = *static_cast<Search*>(data);
        const std::string_view path = object->dlpi_name;
        if (!path.substr(path.rfind('/') + 1).starts_with(state.stem)) return 0;
        std::snprintf(state.path.data(), state.path.size(), "%s", object->dlpi_name);
        return 1;
      },
      &search);
  return search.path.data();
}

std::string_view last_loader_error() {
  const char* message = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
  return message != nullptr ? message : "out of memory";
}

}  // namespace

Library::Library(std::string_view stem, std::initializer_list<const char*> names,
                 const char* remedy)
    : path_(path_in_process(stem)), remedy_(remedy) {
  if (!path_.empty()) {
    handle_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (handle_ != nullptr) return;
    fail(PYHIP_AOT_MISSING_DRIVER, "cannot use the ", path_, " that this process has loaded (",
         last_loader_error(), "), and a second copy would not share its streams");
  }
  std::string reason;
  for (const char* name : names) {
    path_ = name;
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    // A library that is there but will not load says more than the ones that are absent.
    const std::string_view message = last_loader_error();
    const bool is_absent = message.starts_with(name) && message.find("cannot open") != message.npos;
    if (!is_absent) reason = concat(" (", message, ")");
  }
  if (handle_ == nullptr) {
    fail(PYHIP_AOT_MISSING_DRIVER, "cannot load ", stem, reason, "; ", remedy);
  }
}

Library Library::hip() {
  Library library = {"libamdhip64.so",
                     {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so",
                      "/opt/rocm/lib/libamdhip64.so.7", "/opt/rocm/lib/libamdhip64.so.6",
                      "/opt/rocm/lib/libamdhip64.so.5"},
                     "install ROCm's HIP runtime, or add its folder to LD_LIBRARY_PATH"};
  library.take_last_error_ = library.required<int()>("hipGetLastError");
  return library;
}

Library Library::cuda() {
  return {"libcuda.so", {"libcuda.so.1"}, "install an NVIDIA driver for CUDA 12.0 or later"};
}

void* Library::find(const char* name) const { return dlsym(handle_, name); }

void* Library::require(const char* name) const {
  void* function = find(name);
  if (function == nullptr) fail(PYHIP_AOT_MISSING_DRIVER, path_, " has no ", name, "; ", remedy_);
  return function;
}

}  // namespace pyhip_aot::runtime
