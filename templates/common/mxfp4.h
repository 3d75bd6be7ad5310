// MXFP4: blocks of 32 E2M1 codes that share one E8M0 scale. Everything here works on eight values
// at a time: a Chunk of bf16, or a u32 of codes with the first in the lowest nibble.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::mxfp4 {

inline constexpr i32 block_values = 32;
inline constexpr u32 nan_scale = 255;

// The bf16 bits of the largest magnitude. NaN and infinity sort above every finite value.
PYHIP_DEVICE u32 largest_magnitude(const Chunk& values) {
  u32 largest = 0;
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) {
    largest = max(largest, max(values[i] & 0x7FFF, values[i] >> 16 & 0x7FFF));
  }
  return largest;
}

// The scale byte of a block, from largest_magnitude() of all its values.
PYHIP_DEVICE u32 scale_for(u32 largest, bool rounds_up = false) {
  // One higher from a significand of 1.75, or above one of 1.5 so that no value saturates.
  const u32 exponent = (largest + (rounds_up ? 0x3F : 0x20)) >> 7;
  return largest >= 0x7F80 ? nan_scale : min(max(exponent, 2U) - 2, 252U);
}

// 2^(scale - 127). Byte 0 is a subnormal and 255 a NaN: both need the top significand bit.
PYHIP_DEVICE f32 scale_value(u32 scale) {
  return bit_cast<f32>(scale << 23 | (scale == 0 || scale == nan_scale ? 0x400000U : 0U));
}

// The code of a magnitude is the least of three lines, one for each spacing of E2M1. Adding 2^23
// rounds them to integers, ties to even, and leaves the result in the low bits.
PYHIP_DEVICE u32 encode_magnitude(f32 magnitude) {
  constexpr f32 rounder = 8388608.0F;
  const u32 halves = bit_cast<u32>(magnitude * 2.0F + rounder);
  const u32 ones = bit_cast<u32>(magnitude + (rounder + 2.0F));
  const u32 twos = bit_cast<u32>(magnitude * 0.5F + (rounder + 4.0F));
  return min(min(halves, ones), min(twos, 0x4B000007U)) & 7;
}

// Eight bf16 values of a block with this scale, as codes.
PYHIP_DEVICE u32 encode(const Chunk& values, u32 scale) {
#if defined(PYHIP_AOT_HAS_FP4)
  const u32 codes = convert_to_fp4(values, scale);
#else
  const f32 inverse = bit_cast<f32>((254 - scale) << 23);
  u32 codes = 0;
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) {
    const u32 low = encode_magnitude(bit_cast<f32>(values[i] << 16 & 0x7FFF0000) * inverse);
    const u32 high = encode_magnitude(bit_cast<f32>(values[i] & 0x7FFF0000) * inverse);
    const u32 signs = (values[i] >> 12 & 0x08) | (values[i] >> 24 & 0x80);
    codes |= (low | high << 4 | signs) << 8 * i;
  }
#endif
  return scale == nan_scale ? 0 : codes;
}

struct Block {
  Chunk codes;
  u32 scale;
};

// Q of one whole block.
PYHIP_DEVICE Block quantise(const Vector<Chunk, 4>& values) {
  u32 largest = 0;
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) largest = max(largest, largest_magnitude(values[i]));
  Block block{{}, scale_for(largest)};
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) block.codes[i] = encode(values[i], block.scale);
  return block;
}

struct Quarter {
  u32 codes;
  u32 scale;
};

// Q of a block that four neighbouring lanes hold a quarter each of. The whole wave calls this.
PYHIP_DEVICE Quarter quantise_across_lanes(const Chunk& values) {
  u32 largest = largest_magnitude(values);
  largest = max(largest, shuffle_xor<1>(largest));
  largest = max(largest, shuffle_xor<2>(largest));
  const u32 scale = scale_for(largest);
  return {encode(values, scale), scale};
}

// Turns the codes of one block into T, by looking up each byte of its eight scaled magnitudes.
// `unit` has at most six significant bits. If it is NaN, so is every value.
template <class T = bf16>
class Decoder {
 public:
  PYHIP_DEVICE explicit Decoder(f32 unit) {
    PYHIP_UNROLL
    for (i32 half = 0; half < 2; ++half) {
      const u32 first =
          pack_exact_pair<T>(unit * (half == 0 ? 0.0F : 2.0F), unit * (half == 0 ? 0.5F : 3.0F));
      const u32 second =
          pack_exact_pair<T>(unit * (half == 0 ? 1.0F : 4.0F), unit * (half == 0 ? 1.5F : 6.0F));
      low_bytes_[half] = permute_bytes(first, second, 0x06040200);
      high_bytes_[half] = permute_bytes(first, second, 0x07050301);
    }
  }

  PYHIP_DEVICE Chunk operator()(u32 codes) const {
    Chunk values{};
    PYHIP_UNROLL
    for (i32 half = 0; half < 2; ++half) {
      const u32 spread = permute_bytes(codes, codes >> 4, half == 0 ? 0x05010400 : 0x07030602);
      const u32 magnitudes = spread & 0x07070707;
      const u32 low = permute_bytes(low_bytes_[0], low_bytes_[1], magnitudes);
      const u32 high =
          permute_bytes(high_bytes_[0], high_bytes_[1], magnitudes) ^ (spread << 4 & 0x80808080);
      values[2 * half] = permute_bytes(low, high, 0x05010400);
      values[2 * half + 1] = permute_bytes(low, high, 0x07030602);
    }
    return values;
  }

 private:
  u32 low_bytes_[2] = {};
  u32 high_bytes_[2] = {};
};

}  // namespace pyhip_aot::device::mxfp4
