#include "simulator/module.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <system_error>

#include "runtime/error.h"

namespace pyhip_aot::simulator {
namespace {

using runtime::concat;
using runtime::fail;

std::string path_of(int file) { return concat("/proc/self/fd/", file); }

bool is_loaded(int file) {
  void* library = dlopen(path_of(file).c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (library != nullptr) dlclose(library);
  return library != nullptr;
}

bool write_all(int file, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes = bytes.subspan(written);
  }
  return true;
}

}  // namespace

Module::Module(std::span<const std::byte> code)
    : file_(memfd_create("pyhip-aot-kernels", MFD_CLOEXEC)) {
  if (file_ < 0 || !write_all(file_, code)) {
    const std::string cause = std::generic_category().message(errno);
    if (file_ >= 0) close(file_);
    fail(PYHIP_AOT_IO_ERROR, "the simulator cannot put its kernels in a memory file: ", cause);
  }
  library_ = dlopen(path_of(file_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) {
    const std::string cause = dlerror();  // NOLINT(concurrency-mt-unsafe): it is per thread
    close(file_);
    fail(PYHIP_AOT_DRIVER_ERROR, "the simulator cannot load this package's kernels (", cause,
         "); rebuild it on this machine");
  }
}

// The loader knows a library by its path, so the number in it must not be reused while it stays.
Module::~Module() {
  dlclose(library_);
  if (!is_loaded(file_)) close(file_);
}

Kernel Module::find(const char* symbol, const Architecture& architecture) const {
  const auto named = [&](const char* suffix) {
    return dlsym(library_, concat(symbol, suffix).c_str());
  };
  void* source_entry = named(".lane");
  void* entry = source_entry == nullptr ? named("") : nullptr;
  const auto* info =
      static_cast<const sim_abi::KernelInfo*>(named(source_entry == nullptr ? "_info" : ".info"));
  if ((entry == nullptr && source_entry == nullptr) || info == nullptr) {
    fail(PYHIP_AOT_DRIVER_ERROR, "the package's simulator code has no kernel ", symbol,
         "; rebuild the package");
  }
  if (info->version != sim_abi::abi_version) {
    fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", symbol, " was built for simulator ABI ", info->version,
         ", and this simulator has ABI ", sim_abi::abi_version, "; rebuild the package");
  }
  const std::string_view target(info->target, strnlen(info->target, sizeof(info->target)));
  if (target != concat("sim-", architecture.target)) {
    fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", symbol, " was built for ", target, ", not sim-",
         architecture.target, "; rebuild the package");
  }
  if (info->shared_bytes > architecture.lds_bytes) {
    fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", symbol, " needs ", info->shared_bytes,
         " bytes of LDS, and ", architecture.target, " has ", architecture.lds_bytes);
  }
  return {reinterpret_cast<sim_abi::KernelEntry*>(entry),
          reinterpret_cast<sim_abi::SourceEntry*>(source_entry), *info};
}

}  // namespace pyhip_aot::simulator
