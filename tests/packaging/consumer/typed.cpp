// The same as scale.c, through the typed header of a package that this project builds and embeds.
#include <cstdio>
#include <pyhip_aot/ops/scale.hpp>

#include "own_pkg.h"

int main() try {
  alignas(16) const std::array<float, 4> x = {1, 2, 3, 4};
  alignas(16) std::array<float, 4> y = {};
  const pyhip_aot::Device device(pyhip_aot::Package(own_pkg, own_pkg_bytes), "sim:gfx942");
  device.op<pyhip_aot::ops::Scale>()({.rows = 1, .cols = 4}, {.x = x.data(), .y = y.data()});
  std::printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
