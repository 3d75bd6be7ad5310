// Prints the descriptors that the kernels build, a name and a number to a line.
#include <cstdio>

#include "common/tma/either_tile.h"
#include "prelude/blackwell.h"

namespace pyhip_aot::device::blackwell {
namespace {

alignas(1024) u8 shared_memory[32768];

void print(const char* name, u64 bits) { std::printf("%s %llu\n", name, bits); }

void print_instructions() {
  print("bf16 128x16", describe<Kind::halves>({128, 16, true}));
  print("fp16 256x256", describe<Kind::halves>({256, 256}));
  print("bf16 128x128, right turned", describe<Kind::halves>({128, 128, true, false, true}));
  print("bf16 256x192, left turned", describe<Kind::halves>({256, 192, true, true}));
  print("fp8 256x256", describe<Kind::fp8>({256, 256}));
  print("fp8 128x32", describe<Kind::fp8>({128, 32, true}));
  print("mxfp8 256x256", describe<Kind::mxfp8>({256, 256}));
  print("mxfp8 128x128, scale 3", describe<Kind::mxfp8>({.width = 128, .first_scale = 3}));
  print("mxfp4 256x256", describe<Kind::mxfp4>({256, 256}));
  print("mxfp4 128x128, scale 2", describe<Kind::mxfp4>({.width = 128, .first_scale = 2}));
  print("nvfp4 256x256", describe<Kind::nvfp4>({256, 256}));
  print("nvfp4 128x64", describe<Kind::nvfp4>({128, 64}));
}

template <class Tile>
const Tile& tile() {
  return *reinterpret_cast<const Tile*>(shared_memory);
}

void print_operands() {
  using Head = hopper::SwizzledTile<bf16, 128, 128>;
  using Step = hopper::EitherTile<128, 64, 1, true>;
  print("bf16 rows", tile<Head>().descriptor(0, {}));
  print("bf16 rows, slice 5", tile<Head>().descriptor(5, {}));
  print("byte rows, slice 3", tile<hopper::SwizzledTile<u8, 128, 128>>().descriptor(3, {}));
  print("shuffled, slice 3", tile<Step>().descriptor(3, {.is_shuffled = true}));
  print("turned, slice 3", tile<Step>().descriptor(3, {.is_turned = true}));
  print("values, slice 7", tile<Head>().transposed_operand(0, 7).descriptor);
  print("scales", tile<ScaleAtom>().descriptor());
}

}  // namespace
}  // namespace pyhip_aot::device::blackwell

int main() {
  using namespace pyhip_aot::device;
  pyhip_aot::sim_abi::Machine lane = {.shared = blackwell::shared_memory};
  machine = &lane;
  blackwell::print_instructions();
  blackwell::print_operands();
}
