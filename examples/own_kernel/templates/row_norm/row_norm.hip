// An ordinary kernel, for HIP and CUDA alike. A block takes one row; CONFIG_THREADS, its size, comes
// from the tuning table.
extern "C" __global__ void __launch_bounds__(CONFIG_THREADS)
    row_norm(const float* __restrict__ x, float* __restrict__ y, int cols, long long ldx, float eps) {
  __shared__ float sums[CONFIG_THREADS];
  x += blockIdx.x * ldx;
  y += blockIdx.x * static_cast<long long>(cols);

  float sum = 0;
  for (unsigned col = threadIdx.x; col < cols; col += blockDim.x) sum += x[col] * x[col];
  sums[threadIdx.x] = sum;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    __syncthreads();
  }

  const float scale = 1 / sqrtf(sums[0] / cols + eps);
  for (unsigned col = threadIdx.x; col < cols; col += blockDim.x) y[col] = scale * x[col];
}
