// Multiplies two matrices of ones on the simulator, whose device memory is host memory:
//   example_gemm build/sim.pkg sim:gfx950
// On a GPU the calls are the same, with pointers from hipMalloc or cudaMalloc.
#include <cstdio>
#include <pyhip_aot/pyhip_aot.hpp>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: example_gemm SIM.pkg sim:TARGET");
  constexpr uint16_t kOne = 0x3F80;  // in bf16
  const std::vector<uint16_t> a(16 * 128, kOne);
  const std::vector<uint16_t> b(64 * 128, kOne);
  std::vector<uint16_t> c(16 * 64);

  const pyhip_aot::Package package(argv[1]);
  const pyhip_aot::Device device(package, argv[2]);
  const pyhip_aot::Op gemm = device.op("gemm");
  const pyhip_aot::Selection selection = gemm.select("m=16 n=64 k=128 dtype=bf16");
  std::vector<char> workspace(selection.workspace_bytes);
  selection.launch({a.data(), b.data(), c.data()}, {workspace.data(), workspace.size()});

  const uint32_t bits = uint32_t{c.back()} << 16;
  float last = 0;
  std::memcpy(&last, &bits, sizeof(last));
  std::printf("%s gave c[15][63] = %g\n", selection.kernel, last);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
