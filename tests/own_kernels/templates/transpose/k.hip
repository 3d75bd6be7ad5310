// Three matrices of n x 37, through a padded tile. It includes nothing, and takes a struct.
struct Job {
  const float* x;
  float* y;
  int rows;
};
__constant__ int columns = 37;

extern "C" __global__ void k(Job job) {
  __shared__ float tile[16][17];
  const int across = threadIdx.x % 16, down = threadIdx.x / 16;
  const int first = blockIdx.z * job.rows * columns;
  int row = blockIdx.y * 16 + down, column = blockIdx.x * 16 + across;
  if (row < job.rows && column < columns) tile[down][across] = job.x[first + row * columns + column];
  __syncthreads();
  row = blockIdx.y * 16 + across, column = blockIdx.x * 16 + down;
  if (row < job.rows && column < columns) job.y[first + column * job.rows + row] = tile[across][down];
}
