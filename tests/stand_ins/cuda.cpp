// A libcuda that records its calls. A context is a number: 10 * (device + 1) for the primary one,
// and the next nine for others on that device.
#include <cstring>

#include "tests/stand_ins/stand_in.h"

using namespace stand_in;

namespace {

thread_local std::vector<intptr_t> contexts = {0};

int current() { return static_cast<int>(contexts.back()); }

template <class T>
int give(T* out, T value) {
  *out = value;
  return 0;
}

struct LaunchAttribute {
  int id;
  alignas(8) std::array<uint32_t, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuGetErrorName(int error, const char** name) {
  return give(name,
              error == kErrorBadImage ? "CUDA_ERROR_INVALID_IMAGE" : "CUDA_ERROR_INVALID_VALUE");
}

int cuInit(unsigned /*flags*/) { return state().devices.empty() ? kErrorNoDevice : 0; }
int cuDriverGetVersion(int* version) { return give(version, state().version); }
int cuDeviceGetCount(int* count) { return give(count, static_cast<int>(state().devices.size())); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetName(char* name, int /*size*/, int /*device*/) { return give(name, 'N'); }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int capability = std::stoi(state().devices.at(device).substr(3));
  if (attribute == 75) return give(value, capability / 10);
  if (attribute == 76) return give(value, capability % 10);
  return attribute == 16 ? give(value, kCus) : kErrorInvalidValue;
}

int cuDevicePrimaryCtxRetain(intptr_t* context, int device) {
  const std::scoped_lock lock(state_mutex());
  ++state().primary_references;
  return give<intptr_t>(context, 10 * (device + 1));
}

int cuDevicePrimaryCtxRelease_v2(int /*device*/) {
  return give(&state().primary_references, state().primary_references - 1);
}
int cuCtxGetCurrent(intptr_t* context) { return give(context, contexts.back()); }
int cuCtxGetDevice(int* device) { return give(device, (current() / 10) - 1); }
int cuCtxGetId(intptr_t context, uint64_t* id) { return give<uint64_t>(id, context); }

int cuCtxGetDevResource(intptr_t context, uint32_t* resource, int /*type*/) {
  constexpr int kSmCountWord = 24;
  const bool is_green = context % 10 != 0 && state().green_sms != 0;
  return give<uint32_t>(&resource[kSmCountWord], is_green ? state().green_sms : kCus);
}

int cuCtxPushCurrent_v2(intptr_t context) {
  contexts.push_back(context);
  return 0;
}

int cuCtxPopCurrent_v2(intptr_t* context) {
  *context = contexts.back();
  contexts.pop_back();
  return 0;
}

int cuThreadExchangeStreamCaptureMode(int* mode) { return exchange_capture_mode(mode); }
int cuStreamIsCapturing(void* stream, int* status) {
  return give<int>(status, stream == state().capturing_stream);
}
int cuModuleLoadData(void** module, const void* image) {
  return load_module(module, image, current());
}
int cuModuleUnload(void* module) { return unload_module(module, current()); }
int cuModuleGetFunction(void** function, void* module, const char* name) {
  return get_function(function, module, name);
}
int cuFuncSetAttribute(void* /*function*/, int /*attribute*/, int /*value*/) { return 0; }

int cuMemsetD8Async(void* address, unsigned char value, size_t bytes, void* stream) {
  return fill(address, value, bytes, stream, current());
}

int cuLaunchKernelEx(const LaunchConfig* config, void* function, void** parameters,
                     void** /*extra*/) {
  constexpr int kProgrammaticSerialization = 6;
  Launch record = {"", current(), config->grid, config->block, config->stream, ""};
  for (unsigned i = 0; i < config->attribute_count; ++i)
    record.overlaps_previous |= config->attributes[i].id == kProgrammaticSerialization;
  return launch(function, record, parameters[0], sizeof(ScaleArguments));
}

// Every bit is set, but for the address.
int cuTensorMapReplaceAddress(void** map, void* base) {
  std::memset(static_cast<void*>(map), 0xFF, 128);
  return give(map, base);
}
int cuTensorMapEncodeTiled(void** map, int /*type*/, unsigned /*rank*/, void* base) {
  return cuTensorMapReplaceAddress(map, base);
}

}  // extern "C"
#pragma GCC visibility pop
