// launch_softmax PKG ROWS COLS X.bin Y.bin: runs the adopted softmax on a GPU, with no Python.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <fstream>
#include <pyhip_aot/ops/softmax.hpp>

namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw std::runtime_error("usage: launch_softmax PKG ROWS COLS X.bin Y.bin");
  const int64_t rows = std::stoll(argv[2]);
  const int64_t cols = std::stoll(argv[3]);
  std::vector<char> host(rows * cols * sizeof(float));
  if (!std::ifstream(argv[4], std::ios::binary).read(host.data(), host.size())) {
    throw std::runtime_error("the input is too short");
  }
  void* x = nullptr;
  void* y = nullptr;
  check(cudaMalloc(&x, host.size()));
  check(cudaMalloc(&y, host.size()));
  check(cudaMemcpy(x, host.data(), host.size(), cudaMemcpyHostToDevice));
  check(cudaMemset(y, 0xFF, host.size()));

  const pyhip_aot::Package package(argv[1]);
  const pyhip_aot::Device device(package, "cuda:0");
  pyhip_aot::ops::Softmax::Problem problem;
  problem.rows = rows;
  problem.cols = cols;
  problem.scale = 0.75F;
  device.op<pyhip_aot::ops::Softmax>()(problem, {x, y});

  check(cudaMemcpy(host.data(), y, host.size(), cudaMemcpyDeviceToHost));
  std::ofstream(argv[5], std::ios::binary).write(host.data(), host.size());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
