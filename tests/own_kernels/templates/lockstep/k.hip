// The old way to end a reduction, which holds only where a wave's lanes move together.
extern "C" __global__ void k(const float* x, float* y, int n) {
  extern __shared__ float sums[];
  sums[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  if (threadIdx.x < 16) {
    volatile float* shared = sums;
    for (int half = 16; half > 0; half /= 2) shared[threadIdx.x] += shared[threadIdx.x + half];
  }
  if (threadIdx.x == 0) y[0] = sums[0];
}
