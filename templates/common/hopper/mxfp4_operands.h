// MXFP4 values as bf16 operands of wgmma, which has no FP4 type.
//
// A sum does not care about the order of k, so both operands use the order that is cheapest to
// decode. Of each 128 values, the t-th of a row's four lanes takes block t, and each eight values
// of a block become the pairs (0, 2), (1, 3), (4, 6) and (5, 7). In a row of activations, 16-byte
// chunk q therefore holds pair q of each of the four blocks.
#pragma once

#include "common/mxfp4.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

inline constexpr i32 mxfp4_step = 4 * mxfp4::block_values;

// Which block of a step's row the calling lane takes.
PYHIP_DEVICE i32 own_block() { return OwnOperand::rank_in_row(); }

// One bf16 in both halves of a word.
PYHIP_DEVICE constexpr u32 twice(u32 bf16_bits) { return bf16_bits * 0x10001U; }

PYHIP_DEVICE u32 scale_pair(u32 scale) {
  return select_bytes(bit_cast<u32>(mxfp4::scale_value(scale)), 0, 0x3232);
}

// Eight codes as four pairs. One lookup gives a magnitude as the low byte of a bf16, where the bits
// count in units of 2^-133, and the high byte is the sign alone. No bf16 is as large as 2^132, so
// the table counts a half as 21 units, and multiplying by 2^132 / 21 rounds to the exact value.
PYHIP_DEVICE Chunk decode_pairs(u32 codes, u32 scales) {
  // Bit 0 of a scale is clear. Using it stops ptxas from reloading the constant for each lookup.
  const u32 table_low = 0x3F2A1500 | (scales & 1);  // 0, 21, 42, 63
  constexpr u32 table_high = 0xFCA87E54;            // 84, 126, 168, 252
  constexpr u32 to_unit = twice(0x7F43);
  const u32 magnitudes = codes & 0x77777777;
  const u32 first = select_bytes(table_low, table_high, magnitudes);
  const u32 second = select_bytes(table_low, table_high, magnitudes >> 16);
  const u32 even_signs = codes << 4 & 0x80808080;
  const u32 odd_signs = codes & 0x80808080;
  Chunk pairs{select_bytes(first, even_signs, 0x5240), select_bytes(first, odd_signs, 0x5341),
              select_bytes(second, even_signs, 0x7260), select_bytes(second, odd_signs, 0x7361)};
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) pairs[i] = multiply_pairs(multiply_pairs(pairs[i], to_unit), scales);
  return pairs;
}

// Pair i of eight values.
PYHIP_DEVICE u32 pair_of(const Chunk& values, i32 i) {
  return select_bytes(values[i / 2 * 2], values[i / 2 * 2 + 1], i % 2 == 0 ? 0x5410 : 0x7632);
}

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
    scale_ = scale_pair(scale);  // a NaN here makes the whole block NaN
  }

  // Eight values as four pairs.
  PYHIP_DEVICE Chunk operator()(const Chunk& values) const {
    return {round(pair_of(values, 0)), round(pair_of(values, 1)), round(pair_of(values, 2)),
            round(pair_of(values, 3))};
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
