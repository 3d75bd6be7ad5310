// A libamdhip64 that records its calls, keeps "device" memory on the host, and has a clock that
// only kernels move. With STAND_IN_ROCM5 it has ROCm 5's properties alone.
#include <cstdlib>
#include <cstring>
#include <optional>
#include <utility>

#include "tests/stand_ins/stand_in.h"

using namespace stand_in;

namespace {

thread_local int current_device = 0;
thread_local int last_error = 0;
thread_local double clock_us = 0;
thread_local std::optional<double> captured_us;

// As from ROCm 7, a later success does not clear it.
int remembered(int status) {
  if (status != 0) last_error = status;
  return status;
}

int describe(char* properties, int device, size_t size, size_t arch_offset) {
  std::memset(properties, 0, size);
  const auto put = [&](size_t offset, const std::string& text) {
    text.copy(properties + offset, text.size());
  };
  put(0, "Stand-in GPU");
  put(arch_offset, state().devices.at(device));
  return 0;
}

int make_time(void** handle, double us) {
  *handle = new double(us);
  return 0;
}

double& time_in(void* handle) { return *static_cast<double*>(handle); }

int drop_time(void* handle) {
  delete &time_in(handle);
  return 0;
}

// The kernel of docs/adding-an-op.md.
void act_out_axpy(const void* bytes) {
  struct {
    const float* x;
    float* y;
    int n;
    float a;
  } arguments = {};
  std::memcpy(&arguments, bytes, sizeof(arguments));
  for (int i = 0; i < arguments.n && !captured_us; ++i)
    arguments.y[i] += arguments.a * arguments.x[i];
  (captured_us ? *captured_us : clock_us) += 10;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* hipGetErrorName(int error) {
  if (error == kErrorNoDevice) return "hipErrorNoDevice";
  return error == kErrorBadImage ? "hipErrorInvalidImage" : "hipErrorInvalidValue";
}

int hipGetLastError() { return std::exchange(last_error, 0); }

int hipInit(unsigned /*flags*/) { return remembered(state().devices.empty() ? kErrorNoDevice : 0); }

int hipGetDeviceCount(int* count) {
  *count = static_cast<int>(state().devices.size());
  return 0;
}

int hipDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = kCus;
  return attribute == 63 ? 0 : kErrorInvalidValue;
}

int hipGetDeviceProperties(char* properties, int device) {
  return describe(properties, device, 792, 396);
}

#ifndef STAND_IN_ROCM5
int hipGetDevicePropertiesR0600(char* properties, int device) {
  return describe(properties, device, 1472, 1160);
}
#endif

int hipRuntimeGetVersion(int* version) {
#ifdef STAND_IN_ROCM5
  *version = 50700000;
#else
  *version = 60342134;
#endif
  return 0;
}

int hipGetDevice(int* device) {
  *device = current_device;
  return 0;
}

int hipSetDevice(int device) {
  if (device == state().refused_device) return remembered(kErrorInvalidValue);
  current_device = device;
  return 0;
}

int hipThreadExchangeStreamCaptureMode(int* mode) { return exchange_capture_mode(mode); }
int hipModuleLoadData(void** module, const void* image) {
  return remembered(load_module(module, image, current_device));
}
int hipModuleUnload(void* module) { return unload_module(module, current_device); }
int hipModuleGetFunction(void** function, void* module, const char* name) {
  return get_function(function, module, name);
}

int hipMemsetAsync(void* address, int value, size_t bytes, void* stream) {
  if (captured_us) *captured_us += 1;
  return fill(address, value, bytes, stream, current_device);
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                          void* stream, void** parameters, void** extra) {
  const auto marker = [&](int i) { return reinterpret_cast<uintptr_t>(extra[i]); };
  if (parameters != nullptr || marker(0) != 1 || marker(2) != 2 || marker(4) != 3)
    return kErrorInvalidValue;
  const size_t bytes = *static_cast<size_t*>(extra[3]);
  const int status = launch(
      function,
      {"", current_device, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, stream, ""},
      extra[1], bytes);
  const std::string& symbol = static_cast<Module*>(function)->symbol;
  if (status == 0 && symbol == "axpy") act_out_axpy(extra[1]);
  if (status != 0 || !symbol.starts_with("scale_")) return remembered(status);
  ScaleArguments arguments = *static_cast<ScaleArguments*>(extra[1]);
  if (captured_us) arguments.rows = 0;  // a graph is only ever timed
  (captured_us ? *captured_us : clock_us) += act_out(symbol, arguments);
  return 0;
}

// The rest serves `pyhip-aot test`, `bench` and `tune`.

int hipMalloc(void** address, size_t bytes) {
  *address = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return *address != nullptr ? 0 : kErrorInvalidValue;
}

int hipFree(void* address) {
  std::free(address);
  return 0;
}

int hipMemsetD8Async(void* address, unsigned char value, size_t bytes, void* /*stream*/) {
  std::memset(address, value, bytes);
  return 0;
}

int hipHostMalloc(void** address, size_t bytes, unsigned /*flags*/) {
  return hipMalloc(address, bytes);
}
int hipHostFree(void* address) { return hipFree(address); }

int hipMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{1} << 30;
  return 0;
}

int hipMemcpyAsync(void* to, const void* from, size_t bytes, int /*kind*/, void* /*stream*/) {
  std::memcpy(to, from, bytes);
  return 0;
}

int hipStreamCreateWithFlags(void** stream, unsigned /*flags*/) {
  state().is_recording = false;
  return make_time(stream, 0);
}

int hipStreamBeginCapture(void* /*stream*/, int /*mode*/) {
  captured_us = 0;
  return 0;
}

int hipStreamEndCapture(void* /*stream*/, void** graph) {
  return make_time(graph, std::exchange(captured_us, std::nullopt).value_or(0));
}

int hipGraphLaunch(void* graph, void* /*stream*/) {
  clock_us += time_in(graph);
  return 0;
}

int hipEventRecord(void* event, void* /*stream*/) {
  time_in(event) = clock_us;
  return 0;
}

int hipEventElapsedTime(float* milliseconds, void* start, void* end) {
  *milliseconds = static_cast<float>((time_in(end) - time_in(start)) / 1000);
  return 0;
}

int hipStreamSynchronize(void* /*stream*/) { return 0; }
int hipStreamDestroy(void* stream) { return drop_time(stream); }
int hipGraphInstantiateWithFlags(void** made, void* graph, uint64_t /*flags*/) {
  return make_time(made, time_in(graph));
}
int hipGraphDestroy(void* graph) { return drop_time(graph); }
int hipGraphExecDestroy(void* graph) { return drop_time(graph); }
int hipEventCreateWithFlags(void** event, unsigned /*flags*/) { return make_time(event, 0); }
int hipEventDestroy(void* event) { return drop_time(event); }

}  // extern "C"
#pragma GCC visibility pop
