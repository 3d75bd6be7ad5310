// The device primitives on NVIDIA GPUs.
#pragma once

#include "prelude/nvidia/target.h"
#include "prelude/types.h"
#include "prelude/vector.h"

namespace pyhip_aot::device {

PYHIP_DEVICE i32 thread_id() { return static_cast<i32>(threadIdx.x); }
PYHIP_DEVICE i32 lane_id() { return static_cast<i32>(threadIdx.x % wave_size); }
PYHIP_DEVICE i32 wave_id() { return static_cast<i32>(threadIdx.x / wave_size); }
PYHIP_DEVICE i32 block_x() { return static_cast<i32>(blockIdx.x); }
PYHIP_DEVICE i32 block_y() { return static_cast<i32>(blockIdx.y); }
PYHIP_DEVICE i32 block_z() { return static_cast<i32>(blockIdx.z); }

PYHIP_DEVICE u32 uniform(u32 value) { return value; }

PYHIP_DEVICE u32 shuffle(u32 value, i32 from_lane) { return __shfl_sync(~0U, value, from_lane); }

template <i32 mask>
PYHIP_DEVICE u32 shuffle_xor(u32 value) {
  return __shfl_xor_sync(~0U, value, mask);
}

PYHIP_DEVICE void barrier() { __syncthreads(); }
PYHIP_DEVICE void global_barrier() { __syncthreads(); }
PYHIP_DEVICE void wave_barrier() { __syncwarp(); }
PYHIP_DEVICE void keep_order() {}

template <i32 products, i32 reads, i32 others_each>
PYHIP_DEVICE void interleave() {}

template <i32 level>
PYHIP_DEVICE void set_priority() {}

template <class Arguments>
PYHIP_DEVICE const Arguments& read_anew(const Arguments& arguments) {
  return arguments;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

template <class T>
PYHIP_DEVICE void pin(T& value) {
  if constexpr (is_same<T, u32>) asm volatile("" : "+r"(value));
  if constexpr (is_same<T, f32>) asm volatile("" : "+f"(value));
}

// Byte i of the result is byte `indices.byte[i]` (0 to 7) of high:low.
PYHIP_DEVICE u32 permute_bytes(u32 low, u32 high, u32 indices) {
  const u32 pairs = indices | indices >> 4;
  return __byte_perm(low, high, (pairs & 0xFF) | (pairs >> 8 & 0xFF00));
}

PYHIP_DEVICE f32 to_f32(bf16 value) { return bit_cast<f32>(u32{value.bits} << 16); }

PYHIP_DEVICE f32 to_f32(fp16 value) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

// Rounds two values to T, to nearest even; `low` lands in the low half.
template <class T>
PYHIP_DEVICE u32 pack_pair(f32 low, f32 high) {
  u32 pair;
  if constexpr (is_same<T, bf16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    static_assert(is_same<T, fp16>);
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

PYHIP_DEVICE u32 scale_fp16_pair(u32 pair, f32 factor) {
  asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(pack_pair<fp16>(factor, factor)));
  return pair;
}

PYHIP_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

template <class Shared>
PYHIP_DEVICE Shared& dynamic_shared() {
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory is never initialised
  extern __shared__ __align__(1024) u8 shared_memory[];
  return *reinterpret_cast<Shared*>(shared_memory);
}

}  // namespace pyhip_aot::device

#define PYHIP_AOT_KERNEL(name, Config, Kernel)                                         \
  extern "C" __global__ void __launch_bounds__(Config::threads, Config::blocks_per_cu) \
      name(const __grid_constant__ Config::Arguments arguments) {                      \
    Kernel::run(arguments, pyhip_aot::device::dynamic_shared<Kernel::Shared>());       \
  }
