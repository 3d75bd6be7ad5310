// Reverses 128 elements, with the mistake that x[0] names.
#include "either_runtime.h"

extern "C" __global__ void k(const float* x, float* y, int n) {
  __shared__ float tile[128];
  __shared__ int count;
  extern __shared__ float spare[];
  const int bug = static_cast<int>(x[0]), i = threadIdx.x;
  if (i == 0) count = 0;
  if (bug != 1 || i != 5) tile[i] = x[i + (bug == 2)];
  if (bug == 3) {
    if (i < 64) __syncthreads();
    y[i] = 0;
    return;
  }
  if (bug != 4) __syncthreads();
  float* const start = tile;
  y[i + (bug == 5)] = start[127 - i + (bug == 6)];
  if (bug == 7) const_cast<float*>(x)[i] = 0;
  if (bug == 8) spare[i] = 0;
  if (bug == 9) y[i] = tile[i + 1];
  if (bug == 10) y[i] = n / count;
  if (bug == 11) atomicAdd(&count, 1);
  if (bug == 11) y[i] = count;
  if (bug == 12 && i == 0) {
    const float4 four = *reinterpret_cast<const float4*>(x + 1);
    y[0] = four.x;
  }
  if (bug == 13 && i == 0) *reinterpret_cast<float4*>(y + 2) = make_float4(0, 0, 0, 0);
  if (bug == 14 && i == 0) reinterpret_cast<float4*>(y)[32] = make_float4(0, 0, 0, 0);
#if !defined(__HIP__)
  if (bug == 15 && i < 16) y[i] = SHUFFLE_DOWN(y[i], 1);
  if (bug == 15) __syncthreads();
#endif
}
