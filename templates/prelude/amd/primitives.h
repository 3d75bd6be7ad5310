// The device primitives on AMD GPUs.
#pragma once

#include "prelude/amd/target.h"
#include "prelude/types.h"
#include "prelude/vector.h"

namespace pyhip_aot::device {

PYHIP_DEVICE i32 thread_id() { return static_cast<i32>(__builtin_amdgcn_workitem_id_x()); }
PYHIP_DEVICE i32 lane_id() { return thread_id() % wave_size; }
PYHIP_DEVICE i32 block_x() { return static_cast<i32>(__builtin_amdgcn_workgroup_id_x()); }
PYHIP_DEVICE i32 block_y() { return static_cast<i32>(__builtin_amdgcn_workgroup_id_y()); }
PYHIP_DEVICE i32 block_z() { return static_cast<i32>(__builtin_amdgcn_workgroup_id_z()); }

PYHIP_DEVICE i32 wave_id() {
  return static_cast<i32>(__builtin_amdgcn_readfirstlane(thread_id() / wave_size));
}

// Tells the compiler that a value is the same in every lane.
PYHIP_DEVICE u32 uniform(u32 value) { return __builtin_amdgcn_readfirstlane(value); }

PYHIP_DEVICE u32 shuffle(u32 value, i32 from_lane) {
  return __builtin_amdgcn_ds_bpermute(from_lane * 4, static_cast<i32>(value));
}

template <i32 mask>
PYHIP_DEVICE u32 shuffle_xor(u32 value) {
  if constexpr (mask < 4) {
    constexpr i32 quad_order = mask | (1 ^ mask) << 2 | (2 ^ mask) << 4 | (3 ^ mask) << 6;
    return __builtin_amdgcn_update_dpp(0U, value, quad_order, 0xF, 0xF, true);
  } else {
    return shuffle(value, lane_id() ^ mask);
  }
}

// The fences cover LDS alone, so that global loads stay in flight across the barrier.
PYHIP_DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
}

// As barrier(), and the block also sees its own stores to global memory.
PYHIP_DEVICE void global_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

PYHIP_DEVICE void wave_barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// The compiler moves no instruction across this point.
PYHIP_DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// Spreads what else lies between two keep_order() among the matrix instructions there, in whose
// shadow it is free. Reads of LDS go first.
template <i32 products, i32 reads, i32 others_each>
PYHIP_DEVICE void interleave() {
  constexpr i32 vector = 0x2, scalar = 0x4, matrix = 0x8, memory = 0x10, read = 0x100,
                write = 0x200;
  PYHIP_UNROLL
  for (i32 i = 0; i < products; ++i) {
    __builtin_amdgcn_sched_group_barrier(matrix, 1, 0);
    if (2 * i < reads) __builtin_amdgcn_sched_group_barrier(read, 2, 0);
    if (2 * i >= reads)
      __builtin_amdgcn_sched_group_barrier(vector | scalar | memory | write, others_each, 0);
  }
}

// Of a SIMD's waves, the one with the highest level, 0 to 3, issues first.
template <i32 level>
PYHIP_DEVICE void set_priority() {
  __builtin_amdgcn_s_setprio(level);
}

// The value is computed by this point, and nothing that uses it moves above.
template <class T>
PYHIP_DEVICE void pin(T& value) {
  asm volatile("" : "+v"(value));
}

// The kernel's arguments, to be read from here on. Otherwise the compiler reads them all at the
// start, and holds each in one of the few scalar registers until its last use.
template <class Arguments>
PYHIP_DEVICE const Arguments& read_anew(const Arguments& /*arguments*/) {
  const auto* segment = __builtin_amdgcn_kernarg_segment_ptr();
  asm volatile("" : "+s"(segment));
  return *(const Arguments*)segment;  // NOLINT(*-cstyle-cast): no other cast changes address space
}

// Byte i of the result is byte `indices.byte[i]` (0 to 7) of high:low.
PYHIP_DEVICE u32 permute_bytes(u32 low, u32 high, u32 indices) {
  return __builtin_amdgcn_perm(high, low, indices);
}

PYHIP_DEVICE f32 to_f32(bf16 value) { return bit_cast<f32>(u32{value.bits} << 16); }
PYHIP_DEVICE f32 to_f32(fp16 value) { return bit_cast<_Float16>(value); }

// Rounds two values to T, to nearest even; `low` lands in the low half.
template <class T>
PYHIP_DEVICE u32 pack_pair(f32 low, f32 high) {
  const Native<f32, 2> pair{low, high};
  if constexpr (is_same<T, bf16>) {
    return bit_cast<u32>(__builtin_convertvector(pair, Native<__bf16, 2>));
  } else {
    static_assert(is_same<T, fp16>);
    return bit_cast<u32>(__builtin_convertvector(pair, Native<_Float16, 2>));
  }
}

PYHIP_DEVICE u32 scale_fp16_pair(u32 pair, f32 factor) {
  return bit_cast<u32>(bit_cast<Native<_Float16, 2>>(pair) * static_cast<_Float16>(factor));
}

#if defined(PYHIP_AOT_HAS_FP4)
// Eight bf16 values, divided by 2^(scale - 127), as E2M1 codes.
PYHIP_DEVICE u32 convert_to_fp4(const Chunk& values, u32 scale) {
  using Pair = Native<__bf16, 2>;
  const f32 unit = bit_cast<f32>(scale << 23);  // only the exponent field is read
  u32 codes = 0;
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, bit_cast<Pair>(values[0]), unit, 0);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, bit_cast<Pair>(values[1]), unit, 1);
  codes = __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, bit_cast<Pair>(values[2]), unit, 2);
  return __builtin_amdgcn_cvt_scalef32_pk_fp4_bf16(codes, bit_cast<Pair>(values[3]), unit, 3);
}
#endif

// A compute unit, or on RDNA a pair of them, has four SIMDs.
template <class Config>
inline constexpr i32 waves_per_simd = cdiv(Config::blocks_per_cu * Config::threads, 4 * wave_size);

}  // namespace pyhip_aot::device

#define PYHIP_AOT_KERNEL(name, Config, Kernel)                                         \
  extern "C" __attribute__((global))                                                   \
  __attribute__((amdgpu_flat_work_group_size(Config::threads, Config::threads)))       \
  __attribute__((amdgpu_waves_per_eu(pyhip_aot::device::waves_per_simd<Config>))) void \
  name(const Config::Arguments arguments) {                                            \
    __attribute__((shared)) Kernel::Shared shared;                                     \
    Kernel::run(arguments, shared);                                                    \
  }
