// The builtins of clang that the simulator has. Any other is an undeclared name, which leaves the
// kernel out of the simulator.
#pragma once

#include "prelude/sim/source/language.h"

namespace pyhip_aot::sim_source {

template <class T>
using Plain = __remove_cv(T);

#define PYHIP_AOT_ATOMIC(name, result)                     \
  template <class T>                                       \
  T name(volatile T* address, Plain<T> value) {            \
    return update(address, [&](T old) { return result; }); \
  }
PYHIP_AOT_ATOMIC(fetch_add, old + value)
PYHIP_AOT_ATOMIC(fetch_sub, old - value)
PYHIP_AOT_ATOMIC(fetch_and, old& value)
PYHIP_AOT_ATOMIC(fetch_or, old | value)
PYHIP_AOT_ATOMIC(fetch_xor, old ^ value)
PYHIP_AOT_ATOMIC(fetch_min, value < old ? value : old)
PYHIP_AOT_ATOMIC(fetch_max, old < value ? value : old)
PYHIP_AOT_ATOMIC(fetch_set, (static_cast<void>(old), value))

}  // namespace pyhip_aot::sim_source

#if defined(PYHIP_AOT_AMD)
#define __atomic_fetch_add(at, value, ...) pyhip_aot::sim_source::fetch_add(at, value)
#define __atomic_fetch_sub(at, value, ...) pyhip_aot::sim_source::fetch_sub(at, value)
#define __atomic_fetch_and(at, value, ...) pyhip_aot::sim_source::fetch_and(at, value)
#define __atomic_fetch_or(at, value, ...) pyhip_aot::sim_source::fetch_or(at, value)
#define __atomic_fetch_xor(at, value, ...) pyhip_aot::sim_source::fetch_xor(at, value)
#define __atomic_fetch_min(at, value, ...) pyhip_aot::sim_source::fetch_min(at, value)
#define __atomic_fetch_max(at, value, ...) pyhip_aot::sim_source::fetch_max(at, value)
#define __atomic_exchange_n(at, value, ...) pyhip_aot::sim_source::fetch_set(at, value)
#define __hip_atomic_fetch_add __atomic_fetch_add
#define __hip_atomic_fetch_sub __atomic_fetch_sub
#define __hip_atomic_fetch_and __atomic_fetch_and
#define __hip_atomic_fetch_or __atomic_fetch_or
#define __hip_atomic_fetch_xor __atomic_fetch_xor
#define __hip_atomic_fetch_min __atomic_fetch_min
#define __hip_atomic_fetch_max __atomic_fetch_max
#define __hip_atomic_exchange __atomic_exchange_n

#define PYHIP_AOT_AXIS_BUILTINS(axis)                                                \
  inline unsigned __builtin_amdgcn_workitem_id_##axis() { return threadIdx.axis; }   \
  inline unsigned __builtin_amdgcn_workgroup_id_##axis() { return blockIdx.axis; }   \
  inline unsigned __builtin_amdgcn_workgroup_size_##axis() { return blockDim.axis; } \
  inline unsigned __builtin_amdgcn_grid_size_##axis() { return gridDim.axis * blockDim.axis; }
PYHIP_AOT_AXIS_BUILTINS(x)
PYHIP_AOT_AXIS_BUILTINS(y)
PYHIP_AOT_AXIS_BUILTINS(z)

constexpr unsigned __builtin_amdgcn_wavefrontsize() { return PYHIP_AOT_WAVE_SIZE; }

// Every access has ended before the next begins, so these have nothing to do.
inline void __builtin_amdgcn_fence(int /*order*/, const char* /*scope*/, ...) {}
inline void __builtin_amdgcn_s_waitcnt(int) {}
inline void __builtin_amdgcn_s_setprio(int) {}
inline void __builtin_amdgcn_s_sleep(int) {}
inline void __builtin_amdgcn_sched_barrier(int) {}
inline void __builtin_amdgcn_sched_group_barrier(int, int, int) {}

inline void __builtin_amdgcn_s_barrier(int line = __builtin_LINE()) { __syncthreads(line); }
inline void __builtin_amdgcn_wave_barrier(int line = __builtin_LINE()) {
  pyhip_aot::sim_source::hooks->wave_barrier(0, line);
}

inline unsigned long __builtin_amdgcn_ballot_w64(bool condition, int line = __builtin_LINE()) {
  return pyhip_aot::sim_source::vote(0, condition, line).nonzero;
}
inline unsigned __builtin_amdgcn_ballot_w32(bool condition, int line = __builtin_LINE()) {
  return __builtin_amdgcn_ballot_w64(condition, line);
}
inline int __builtin_amdgcn_readlane(int value, int from, int line = __builtin_LINE()) {
  return pyhip_aot::sim_source::shuffle(0, value, from & (PYHIP_AOT_WAVE_SIZE - 1), line);
}
inline int __builtin_amdgcn_ds_bpermute(int byte, int value, int line = __builtin_LINE()) {
  return __builtin_amdgcn_readlane(value, byte >> 2, line);
}
inline int __builtin_amdgcn_readfirstlane(int value, int line = __builtin_LINE()) {
  const int first = __builtin_ctzll(__builtin_amdgcn_ballot_w64(true, line));
  return __builtin_amdgcn_readlane(value, first, line);
}
inline unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned start) {
  return start + __builtin_popcountll(mask & ((1ULL << pyhip_aot::sim_source::lane()) - 1));
}
inline unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned start) {
  return start + __builtin_popcountll(mask & ((1ULL << pyhip_aot::sim_source::lane()) - 1) >> 32);
}

inline float __builtin_amdgcn_rcpf(float x) { return 1 / x; }
inline float __builtin_amdgcn_rsqf(float x) { return 1 / sqrtf(x); }
inline float __builtin_amdgcn_sqrtf(float x) { return sqrtf(x); }
inline float __builtin_amdgcn_exp2f(float x) { return exp2f(x); }
inline float __builtin_amdgcn_logf(float x) { return log2f(x); }

#if defined(PYHIP_AOT_CDNA)
#define PYHIP_AOT_MFMA(name, format, size)                                                \
  template <class Operand, class Sums>                                                    \
  Sums __builtin_amdgcn_mfma_f32_##name(Operand a, Operand b, Sums c, int cbsz, int abid, \
                                        int blgp, int line = __builtin_LINE()) {          \
    using namespace pyhip_aot::sim_abi;                                                   \
    static_assert(sizeof(Sums) == size * size / 16);                                      \
    if ((cbsz | abid | blgp) != 0)                                                        \
      pyhip_aot::sim_source::fail("the simulator lacks MFMA's broadcasts", "", "", line); \
    Matrix registers{&a, &b, reinterpret_cast<float*>(&c), 0, 0};                         \
    pyhip_aot::sim_source::hooks->multiply(                                               \
        &registers, matrix_detail(Format::format, size, sizeof(Operand)), line);          \
    return c;                                                                             \
  }
PYHIP_AOT_MFMA(16x16x16f16, kFp16, 16)
PYHIP_AOT_MFMA(32x32x8f16, kFp16, 32)
PYHIP_AOT_MFMA(16x16x32_f16, kFp16, 16)
PYHIP_AOT_MFMA(32x32x16_f16, kFp16, 32)
PYHIP_AOT_MFMA(16x16x16bf16_1k, kBf16, 16)
PYHIP_AOT_MFMA(32x32x8bf16_1k, kBf16, 32)
PYHIP_AOT_MFMA(16x16x32_bf16, kBf16, 16)
PYHIP_AOT_MFMA(32x32x16_bf16, kBf16, 32)
#endif
#endif
