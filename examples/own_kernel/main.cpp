// Says which kernel each shape gets, through the op's typed header:
//   example_own_kernel row_norm.pkg target:gfx942
// A "target:" device selects with no GPU. With "hip:0" or "cuda:0" and device pointers, this
// launches:
//   row_norm(problem, {x, y}, {}, stream);
#include <cstdio>
#include <pyhip_aot/ops/row_norm.hpp>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: example_own_kernel row_norm.pkg DEVICE");
  using pyhip_aot::ops::RowNorm;
  const pyhip_aot::Package package(argv[1]);
  const pyhip_aot::Device device(package, argv[2]);
  const auto row_norm = device.op<RowNorm>();

  for (const auto& [rows, cols] : {std::pair(32, 8192), std::pair(4096, 128), std::pair(1, 7)}) {
    RowNorm::Problem problem;
    problem.rows = rows;
    problem.cols = cols;
    std::printf("%d x %d: %s\n", rows, cols, row_norm.select(problem).kernel);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
