// The device side of hip_runtime.h and cuda_runtime.h, as host code.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "prelude/sim/source/language.h"
#include "prelude/sim/source/math.h"
#include "prelude/sim/source/vectors.h"
#include "prelude/sim/source/waves.h"

#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define HIP_DYNAMIC_SHARED(Type, name) extern __shared__ Type name[];

inline int __syncthreads_count(int condition, int line = __builtin_LINE()) {
  return pyhip_aot::sim_source::hooks->barrier(condition != 0, line);
}
inline int __syncthreads_or(int condition, int line = __builtin_LINE()) {
  return __syncthreads_count(condition, line) != 0;
}
inline int __syncthreads_and(int condition, int line = __builtin_LINE()) {
  return __syncthreads_count(!condition, line) == 0;
}

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
#define __trap() __builtin_trap()

template <class T>
T __ldg(const T* address) {
  return *address;
}

#define PYHIP_AOT_ATOMIC_NAME(name, operation)                \
  template <class T>                                          \
  T name(T* address, pyhip_aot::sim_source::Plain<T> value) { \
    return pyhip_aot::sim_source::operation(address, value);  \
  }
PYHIP_AOT_ATOMIC_NAME(atomicAdd, fetch_add)
PYHIP_AOT_ATOMIC_NAME(unsafeAtomicAdd, fetch_add)
PYHIP_AOT_ATOMIC_NAME(atomicSub, fetch_sub)
PYHIP_AOT_ATOMIC_NAME(atomicAnd, fetch_and)
PYHIP_AOT_ATOMIC_NAME(atomicOr, fetch_or)
PYHIP_AOT_ATOMIC_NAME(atomicXor, fetch_xor)
PYHIP_AOT_ATOMIC_NAME(atomicMin, fetch_min)
PYHIP_AOT_ATOMIC_NAME(atomicMax, fetch_max)
PYHIP_AOT_ATOMIC_NAME(atomicExch, fetch_set)

template <class T>
T atomicCAS(T* address, pyhip_aot::sim_source::Plain<T> expected,
            pyhip_aot::sim_source::Plain<T> value) {
  return pyhip_aot::sim_source::update(address,
                                       [&](T old) { return old == expected ? value : old; });
}
inline unsigned atomicInc(unsigned* address, unsigned last) {
  return pyhip_aot::sim_source::update(address,
                                       [&](unsigned old) { return old >= last ? 0 : old + 1; });
}
inline unsigned atomicDec(unsigned* address, unsigned last) {
  return pyhip_aot::sim_source::update(
      address, [&](unsigned old) { return old == 0 || old > last ? last : old - 1; });
}

#if defined(PYHIP_AOT_NVIDIA)
inline void cudaGridDependencySynchronize() {
  pyhip_aot::sim_source::hooks->wait_for_previous_kernel();
}
inline void cudaTriggerProgrammaticLaunchCompletion() {}
#else
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#endif
