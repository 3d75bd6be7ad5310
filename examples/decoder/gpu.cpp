#include "gpu.h"

#include <dlfcn.h>

#include <cstring>
#include <new>
#include <stdexcept>

namespace decoder {

void* Gpu::find(const char* hip, const char* cuda) const {
  void* function = dlsym(driver_, is_hip_ ? hip : cuda);
  if (function == nullptr)
    throw std::runtime_error(std::string("the driver has no ") + (is_hip_ ? hip : cuda));
  return function;
}

template <class... Arguments>
void Gpu::call(const char* hip, const char* cuda, Arguments... arguments) const {
  if (const int status = reinterpret_cast<int (*)(Arguments...)>(find(hip, cuda))(arguments...);
      status != 0) {
    throw std::runtime_error(std::string(is_hip_ ? hip : cuda) + " failed with " +
                             std::to_string(status));
  }
}

Gpu::Handle Gpu::owning(void* handle, const char* hip_destroy, const char* cuda_destroy) const {
  return {handle, reinterpret_cast<int (*)(void*)>(find(hip_destroy, cuda_destroy))};
}

Gpu::Gpu(const std::string& device) : is_hip_(device.starts_with("hip:")) {
  if (device.starts_with("sim:")) return;
  const std::vector<const char*> hip_names = {"libamdhip64.so.7", "libamdhip64.so.6",
                                              "libamdhip64.so.5"};
  for (const char* name : is_hip_ ? hip_names : std::vector{"libcuda.so.1"}) {
    if (driver_ == nullptr) driver_ = dlopen(name, RTLD_NOW);
  }
  if (driver_ == nullptr)
    throw std::runtime_error("the driver of " + device + " was not found; try --device sim:gfx950");
  const int ordinal = std::stoi(device.substr(device.find(':') + 1));
  call("hipInit", "cuInit", 0U);
  if (is_hip_) {
    call("hipSetDevice", "", ordinal);
  } else {
    void* context = nullptr;
    call("", "cuDevicePrimaryCtxRetain", &context, ordinal);
    call("", "cuCtxSetCurrent", context);
  }
  void* stream = nullptr;
  call("hipStreamCreateWithFlags", "cuStreamCreate", &stream, 0U);
  stream_ = owning(stream, "hipStreamDestroy", "cuStreamDestroy_v2");
}

void* Gpu::allocate(size_t bytes) {
  if (driver_ == nullptr) {
    static constexpr std::align_val_t kAsOnADevice{256};
    const auto release = [](void* memory) { operator delete(memory, kAsOnADevice); };
    return allocations_.emplace_back(operator new(bytes, kAsOnADevice), release).get();
  }
  void* memory = nullptr;
  call("hipMalloc", "cuMemAlloc_v2", &memory, bytes + 16);
  return allocations_.emplace_back(owning(memory, "hipFree", "cuMemFree_v2")).get();
}

void Gpu::copy(void* to, const void* from, size_t bytes) const {
  constexpr int kInferDirection = 4;
  if (driver_ == nullptr) {
    std::memcpy(to, from, bytes);
  } else if (is_hip_) {
    call("hipMemcpyAsync", "", to, from, bytes, kInferDirection, stream());
  } else {
    call("", "cuMemcpyAsync", to, from, bytes, stream());
  }
  synchronize();
}

void Gpu::synchronize() const {
  if (driver_ != nullptr) call("hipStreamSynchronize", "cuStreamSynchronize", stream());
}

std::function<void()> Gpu::capture(const std::function<void()>& enqueue) {
  if (driver_ == nullptr) return enqueue;
  constexpr int kGlobalMode = 0;
  void* recorded = nullptr;
  void* ready = nullptr;
  call("hipStreamBeginCapture", "cuStreamBeginCapture_v2", stream(), kGlobalMode);
  enqueue();
  call("hipStreamEndCapture", "cuStreamEndCapture", stream(), &recorded);
  const Handle graph = owning(recorded, "hipGraphDestroy", "cuGraphDestroy");
  call("hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags", &ready, recorded, 0ULL);
  return [this, replayable = owning(ready, "hipGraphExecDestroy", "cuGraphExecDestroy")] {
    call("hipGraphLaunch", "cuGraphLaunch", replayable.get(), stream());
  };
}

}  // namespace decoder
