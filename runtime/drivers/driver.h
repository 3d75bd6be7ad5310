// What the runtime needs from HIP, CUDA or the simulator. A Driver stands for one device, is used
// from many threads at once, and reports failure by throwing Error.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/error.h"

namespace pyhip_aot::runtime {

inline constexpr int kMaxRank = 6;
inline constexpr size_t kMaxParameters = 256;

struct DeviceInfo {
  std::string name;                 // "AMD Instinct MI300X"
  std::string target_id;            // "gfx942:sramecc+:xnack-", "sm_90" or "sim-gfx950"
  std::string driver;               // "HIP 6.3"
  int cus = 0;                      // 0 leaves it to the package's target description
  int largest_cluster = INT32_MAX;  // in blocks, where something other than `cus` limits it
};

struct KernelImage {
  const char* symbol;
  std::span<const std::byte> code;  // stays valid until the kernel is unloaded
  uint32_t dynamic_shared_bytes;
  const char* compiler;  // what built it, for the message if the driver refuses it
};

struct LoadedKernel {
  void* module = nullptr;
  void* function = nullptr;
};

// Memory that a launch may touch: one tensor, or one slice of the workspace (rank 1, in bytes).
struct Region {
  const char* name;
  std::byte* base;
  int64_t element_bytes;
  int rank;
  std::array<int64_t, kMaxRank> shape;
  std::array<int64_t, kMaxRank> strides;  // in elements; the last is 1
  bool writable;
};

struct KernelLaunch {
  const char* symbol;
  void* function;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> cluster;
  uint32_t threads;
  uint32_t dynamic_shared_bytes;
  bool overlaps_previous;  // may start before the stream's previous kernel has ended
  std::span<std::byte> arguments;
  std::span<const Region> regions;  // empty unless the driver checks_memory()
  // Where each of the kernel's parameters starts in `arguments`; empty if they are one struct.
  std::span<const uint16_t> parameter_offsets = {};
};

// A tiled TMA descriptor; axis 0 is the contiguous one.
struct TensorMapRequest {
  void* base;
  uint32_t element_bytes;
  uint32_t rank;
  std::array<uint64_t, 5> shape;
  std::array<uint64_t, 4> stride_bytes;  // of axes 1 and up
  std::array<uint32_t, 5> box;
  uint32_t swizzle_bytes;
  uint32_t l2_promotion_bytes;
};

// The context that enter() made current. Kernels are loaded once for each `id`.
struct Context {
  uint64_t id = 0;
  void* handle = nullptr;
  int restore = -1;  // what leave() has to undo; -1 for nothing
};

struct Counter {
  std::string name;
  int64_t value;
};

class Driver {
 public:
  virtual ~Driver() = default;

  virtual const DeviceInfo& info() const = 0;

  // Keeps the caller's context if it is on this device, and otherwise switches until leave().
  virtual Context enter() { return {}; }
  virtual void leave(const Context& /*context*/) {}

  // `stream` is the one about to launch the kernel; null for a preload.
  virtual LoadedKernel load(const KernelImage& image, void* stream) = 0;
  virtual void unload(const LoadedKernel& kernel, const Context& context) noexcept = 0;

  virtual void launch(const KernelLaunch& launch, void* stream) = 0;
  virtual void fill(void* address, uint8_t value, uint64_t bytes, void* stream) = 0;
  virtual void encode_tensor_map(const TensorMapRequest& /*request*/, std::byte* /*map*/) {
    fail(PYHIP_AOT_DRIVER_ERROR, info().target_id, " has no tensor maps");
  }
  // Gives an encoded map another base.
  virtual void move_tensor_map(void* /*base*/, std::byte* /*map*/) {
    fail(PYHIP_AOT_DRIVER_ERROR, info().target_id, " has no tensor maps");
  }

  virtual bool checks_memory() const { return false; }
  // What the simulator has counted since the last call.
  virtual std::vector<Counter> take_counters() { return {}; }
};

// `name` is "hip:N", "cuda:N" or "sim:TARGET"; empty for the first GPU.
std::unique_ptr<Driver> open_driver(std::string_view name);

// libpyhip_aot_sim.so exports this. The number changes whenever this header's layout does.
inline constexpr const char* kSimulatorEntry = "pyhip_aot_sim_open_3";
using SimulatorEntry = Driver*(const char* target);

}  // namespace pyhip_aot::runtime
