// Adds x to y[0]: wide loads, shuffles, one word of shared memory a wave, and an atomic a block.
#include "either_runtime.h"

template <class T>
__device__ __forceinline__ T wave_sum(T value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2) value += SHUFFLE_DOWN(value, offset);
  return value;
}

extern "C" __global__ void __launch_bounds__(256) k(const float* x, float* y, int n) {
  static __shared__ float sums[32];
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n / 4; i += gridDim.x * blockDim.x) {
    const float4 four = reinterpret_cast<const float4*>(x)[i];
    sum += four.x + four.y + four.z + four.w;
  }
  sum = wave_sum(sum);
  if (threadIdx.x % warpSize == 0) sums[threadIdx.x / warpSize] = sum;
  __syncthreads();
  if (threadIdx.x >= warpSize) return;
  sum = wave_sum(threadIdx.x < blockDim.x / warpSize ? sums[threadIdx.x] : 0.0F);
  if (threadIdx.x == 0) atomicAdd(y, sum);
}
