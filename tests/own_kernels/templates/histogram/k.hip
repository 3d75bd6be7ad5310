#include "either_runtime.h"

extern __shared__ int bins[];

extern "C" __global__ void k(const float* x, float* y, int n) {
  if (threadIdx.x < 16) bins[threadIdx.x] = 0;
  __syncthreads();
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&bins[min(abs(__float2int_rn(x[i])), 15)], 1);
  const int count = __syncthreads_count(i < n);
  if (threadIdx.x < 16) atomicAdd(&y[threadIdx.x], static_cast<float>(bins[threadIdx.x]));
  if (threadIdx.x == 0) atomicAdd(&y[16], static_cast<float>(count));
}
