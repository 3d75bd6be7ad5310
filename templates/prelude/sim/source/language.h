// The core of HIP and CUDA as host code: what a source has with no header. The generated source
// includes this first, and ends with PYHIP_AOT_SOURCE_KERNEL.
#pragma once

#include "prelude/sim/source/hooks.h"

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ __attribute__((weak_import, aligned(16))) thread_local
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __builtin_trap() pyhip_aot::sim_source::fail("trap", "", __FILE__, __LINE__)

// The keyword may not follow thread_local, as it would in `__shared__ alignas(16) float x[4]`.
#define alignas(...) __attribute__((aligned(pyhip_aot::sim_source::alignment<__VA_ARGS__>())))

using size_t = decltype(sizeof(0));

namespace pyhip_aot::sim_source {

using Lanes = unsigned long long;  // a bit for each
inline constexpr int wave_size = PYHIP_AOT_WAVE_SIZE;

template <size_t bytes>
constexpr size_t alignment() {
  return bytes;
}
template <class T>
constexpr size_t alignment() {
  return alignof(T);
}

enum class Coordinate { kThread, kBlock, kBlockSize, kGridSize };

PYHIP_AOT_UNSEEN inline unsigned coordinate(Coordinate which, int axis) {
  if (which == Coordinate::kBlockSize) return axis == 0 ? CONFIG_THREADS : 1;
  const sim_abi::Position position = hooks->position();
  if (which == Coordinate::kThread) return axis == 0 ? position.thread : 0;
  return (which == Coordinate::kBlock ? position.block : position.grid)[axis];
}

template <Coordinate which>
struct Axes {
  PYHIP_AOT_UNSEEN static unsigned get_x() { return coordinate(which, 0); }
  PYHIP_AOT_UNSEEN static unsigned get_y() { return coordinate(which, 1); }
  PYHIP_AOT_UNSEEN static unsigned get_z() { return coordinate(which, 2); }
  __declspec(property(get = get_x)) unsigned x;
  __declspec(property(get = get_y)) unsigned y;
  __declspec(property(get = get_z)) unsigned z;
};

inline int lane() { return static_cast<int>(coordinate(Coordinate::kThread, 0) % wave_size); }

template <class T>
T shuffle(Lanes mask, T value, int from_lane, int line) {
  static_assert(sizeof(T) <= 8, "a shuffle moves at most 8 bytes");
  sim_abi::Exchange exchange{0, from_lane, mask};
  __builtin_memcpy(&exchange.value, &value, sizeof(T));
  hooks->exchange(&exchange, line);
  __builtin_memcpy(&value, &exchange.result, sizeof(T));
  return value;
}

inline sim_abi::Exchange vote(Lanes mask, bool condition, int line) {
  sim_abi::Exchange exchange{condition, lane(), mask};
  hooks->exchange(&exchange, line);
  return exchange;
}

template <class Kernel>
struct Signature;

// Parameters lie where C would put a struct's fields.
template <class... Types>
struct Signature<void(Types...)> {
  static constexpr unsigned count = sizeof...(Types);
  struct Layout {
    sim_abi::Parameter parameters[count];
    unsigned bytes;
  };

  static constexpr Layout layout() {
    Layout result{{{alignof(Types), sizeof(Types), __is_pointer(Types)}...}, 0};
    for (sim_abi::Parameter& parameter : result.parameters) {
      const unsigned alignment = parameter.offset;
      parameter.offset = (result.bytes + alignment - 1) / alignment * alignment;
      result.bytes = parameter.offset + parameter.bytes;
    }
    return result;
  }

  template <class T>
  PYHIP_AOT_UNSEEN static T take(const char* arguments, unsigned& end) {
    alignas(T) char copy[sizeof(T)];
    end = (end + alignof(T) - 1) / alignof(T) * alignof(T) + sizeof(T);
    __builtin_memcpy(copy, arguments + end - sizeof(T), sizeof(T));
    return *reinterpret_cast<T*>(copy);
  }

  // Braces evaluate from left to right, and a call's parentheses need not.
  struct Call {
    PYHIP_AOT_UNSEEN Call(void (*kernel)(Types...), Types... values) { kernel(values...); }
  };

  PYHIP_AOT_UNSEEN static void call(void (*kernel)(Types...), const void* arguments) {
    unsigned end = 0;
    Call{kernel, take<Types>(static_cast<const char*>(arguments), end)...};
  }
};

template <class... Types>
Signature<void(Types...)> signature_of(void (*kernel)(Types...));

}  // namespace pyhip_aot::sim_source

inline constexpr pyhip_aot::sim_source::Axes<pyhip_aot::sim_source::Coordinate::kThread> threadIdx;
inline constexpr pyhip_aot::sim_source::Axes<pyhip_aot::sim_source::Coordinate::kBlock> blockIdx;
inline constexpr pyhip_aot::sim_source::Axes<pyhip_aot::sim_source::Coordinate::kBlockSize>
    blockDim;
inline constexpr pyhip_aot::sim_source::Axes<pyhip_aot::sim_source::Coordinate::kGridSize> gridDim;

inline void __syncthreads(int line = __builtin_LINE()) {
  pyhip_aot::sim_source::hooks->barrier(false, line);
}

extern "C" {
float sqrtf(float) noexcept, expf(float) noexcept, exp2f(float) noexcept, logf(float) noexcept,
    log2f(float) noexcept, fabsf(float) noexcept, fminf(float, float) noexcept,
    fmaxf(float, float) noexcept;
}

#define PYHIP_AOT_EXPORT(symbol) __asm__(symbol) __attribute__((visibility("default")))
#define PYHIP_AOT_SOURCE_KERNEL(symbol, ...)                                                    \
  namespace pyhip_aot::sim_source {                                                             \
  using Kernel = decltype(signature_of(__VA_ARGS__));                                           \
  extern const Kernel::Layout layout PYHIP_AOT_EXPORT(symbol ".parameters") = Kernel::layout(); \
  extern const sim_abi::KernelInfo info PYHIP_AOT_EXPORT(symbol ".info") = {                    \
      Kernel::layout().bytes, 0, CONFIG_THREADS, PYHIP_AOT_TARGET_NAME, sim_abi::abi_version};  \
  sim_abi::SourceEntry run_lane PYHIP_AOT_EXPORT(symbol ".lane");                               \
  PYHIP_AOT_UNSEEN void run_lane(const void* arguments, const sim_abi::SourceHooks* all) {      \
    __atomic_store_n(&hooks, all, __ATOMIC_RELAXED);                                            \
    Kernel::call(__VA_ARGS__, arguments);                                                       \
  }                                                                                             \
  }

#include "prelude/sim/source/builtins.h"
