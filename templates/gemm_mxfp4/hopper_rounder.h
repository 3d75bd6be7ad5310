// Quantises to MXFP4 in bf16 pairs, for wgmma, which has no FP4 type.
#pragma once

#include "common/mxfp4.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

// One bf16 in both halves of a word.
PYHIP_DEVICE constexpr u32 twice(u32 bf16_bits) { return bf16_bits * 0x10001U; }

// The largest magnitudes among the even and the odd values, with any signs.
PYHIP_DEVICE u32 largest_pair(const Chunk& values) {
  return larger_magnitudes(larger_magnitudes(values[0], values[1]),
                           larger_magnitudes(values[2], values[3]));
}

// Q, straight to the bf16 values that its codes stand for.
class BlockRounder {
 public:
  // Takes the largest_pair() of the whole block.
  PYHIP_DEVICE explicit BlockRounder(u32 largest, bool rounds_up = false) {
    const u32 scale = mxfp4::scale_for(max(largest & 0x7FFF, largest >> 16 & 0x7FFF), rounds_up);
    inverse_ = twice((254 - scale) << 7);
    scale_ = both_of(bit_cast<u32>(mxfp4::scale_value(scale)),
                     1);  // a NaN here makes the whole block NaN
  }

  PYHIP_DEVICE Chunk operator()(const Chunk& values) const {
    return {round(values[0]), round(values[1]), round(values[2]), round(values[3])};
  }

 private:
  // Beside 96 times a value's power of two (at least 1), bf16 has the spacing that E2M1 has at the
  // value, so adding that and taking it away rounds to E2M1, ties to even.
  PYHIP_DEVICE u32 round(u32 pair) const {
    constexpr u32 one = twice(0x3F80), six = twice(0x40C0);
    constexpr u32 plus_96 = twice(0x42C0), minus_96 = twice(0xC2C0);
    const u32 scaled = multiply_pairs(pair, inverse_);
    const u32 power = larger_magnitudes(scaled & twice(0x7F80), one);
    const u32 rounded =
        multiply_add_pairs(power, minus_96, multiply_add_pairs(power, plus_96, scaled));
    return multiply_pairs(smaller_magnitudes(rounded, six), scale_);
  }

  u32 inverse_;
  u32 scale_;
};

}  // namespace pyhip_aot::device::hopper
