// launch_axpy PKG DEVICE PROBLEM: launches on addresses that only a stand-in driver would take.
#include <cstdio>
#include <pyhip_aot/pyhip_aot.hpp>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::runtime_error("usage: launch_axpy PKG DEVICE PROBLEM");
  const pyhip_aot::Device device(pyhip_aot::Package(argv[1]), argv[2]);
  device.op("axpy").select(argv[3]).launch(
      {reinterpret_cast<void*>(0x10000), reinterpret_cast<void*>(0x20000)});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
