#include "either_runtime.h"

struct Slot {
  __device__ Slot() {}
  __half2 pair;
};

extern "C" __global__ void k(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (2 * i >= n) return;
  __shared__ alignas(16) Slot slots[256];
  slots[threadIdx.x].pair = __floats2half2_rn(x[2 * i], x[2 * i + 1]);
  __syncthreads();
  const __half2 pair = slots[threadIdx.x ^ 1].pair;
  const float2 result = __half22float2(__hfma2(pair, pair, __float2half2_rn(0.1F)) * pair);
  reinterpret_cast<float2*>(y)[i] = make_float2(tanhf(result.x), rsqrtf(fabsf(result.y) + 1));
}
