// Quantises short groups along a row: a thread takes eight values, and neighbouring lanes a group.
#pragma once

#include "common/mxfp4.h"
#include "quantize/values.h"

namespace pyhip_aot::device::quantize {

// values * factor as E2M1 codes.
PYHIP_DEVICE Vector<u32, 1> encode_fp4(const Eight& values, f32 factor) {
  u32 codes = 0;
  PYHIP_UNROLL
  for (i32 i = 0; i < 8; ++i) {
    // Without the clamp, the compiler could fuse the product into the next rounding.
    const u32 magnitude = min(bit_cast<u32>(abs(values[i] * factor)), bit_cast<u32>(6.0F));
    const u32 sign = bit_cast<u32>(values[i]) >> 28 & 8;
    codes |= (sign | mxfp4::encode_magnitude(bit_cast<f32>(magnitude))) << 4 * i;
  }
  return {{codes}};
}

// `kind` is 'fp8', 'mxfp8', 'mxfp4' or 'nvfp4'. The grid covers `rows` x `groups` scales, padding
// included, and its second axis counts bands of rows, so that a band's threads can be numbered in
// 32 bits.
template <class Config>
struct Blocks {
  using Shared = NoShared;
  using Arguments = typename Config::Arguments;
  static constexpr bool is_fp8 = Config::kind == symbol("fp8");
  static constexpr bool is_mxfp4 = Config::kind == symbol("mxfp4");
  static constexpr bool is_mxfp8 = Config::kind == symbol("mxfp8");
  static constexpr u32 group_lanes = is_fp8 ? 16 : is_mxfp4 || is_mxfp8 ? 4 : 2;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    const u32 row_lanes = p.groups * group_lanes;
    const u32 row = static_cast<u32>(block_y()) * p.band_rows + index / row_lanes;
    const u32 column = index % row_lanes * 8;
    const bool has_scale = index / row_lanes < p.band_rows && row < p.rows;
    const bool has_values =
        has_scale && row < static_cast<u32>(p.m) && column < static_cast<u32>(p.k);

    const Eight values = has_values ? load_eight(p, row, column) : Eight{};
    const u32 largest = across_lanes<1, group_lanes>(largest_magnitude(values), Largest{});
    const bool stores_scale = has_scale && index % group_lanes == 0;
    const Place group{row, column / (8 * group_lanes)};
    if constexpr (is_fp8) {
      const auto fp8 = ByteGroup::fitting(p, largest);
      if (has_values) store_codes(p.y + row * p.ldy + column, fp8.encode(values), p.k - column);
      if (stores_scale) store_global(scale_at<f32>(p, group), fp8.scale());
    } else if constexpr (is_mxfp8) {
      const auto fp8 = ByteGroup::fitting(Mxfp8Rule{}, largest);  // so padding gets a scale of 1
      if (has_values) store_codes(p.y + row * p.ldy + column, fp8.encode(values), 8);
      if (stores_scale)
        store_global(scale_at<u8>(p, group), static_cast<u8>(bit_cast<u32>(fp8.scale()) >> 23));
    } else {
      const Fp4Group fp4 = is_mxfp4 ? mxfp4_group(p, largest) : nvfp4_group(p, largest);
      const Vector<u32, 1> codes =
          fp4.has_codes ? encode_fp4(values, fp4.factor) : Vector<u32, 1>{};
      constexpr u32 padding = is_mxfp4 ? 0x7F : 0;
      if (has_values) store_codes(p.y + row * p.ldy + column / 2, codes, 4);
      if (stores_scale)
        store_global(scale_at<u8>(p, group), static_cast<u8>(has_values ? fp4.scale : padding));
    }
  }

 private:
  struct Mxfp8Rule {
    i32 format = symbol("e4m3fn");
    i32 scale_rounding = symbol("pow2");
  };

  struct Fp4Group {
    u32 scale;
    f32 factor;
    bool has_codes;
  };

  static PYHIP_DEVICE Fp4Group mxfp4_group(const Arguments& p, u32 largest) {
    const u32 as_bf16 = largest >> 16 | min(largest & 0xFFFF, 1U);  // keeps a tie apart from more
    const u32 scale = mxfp4::scale_for(as_bf16, p.scale_rounding == symbol("pow2"));
    return {scale, bit_cast<f32>((254 - scale) << 23), scale != mxfp4::nan_scale};
  }

  static PYHIP_DEVICE Fp4Group nvfp4_group(const Arguments& p, u32 largest) {
    const Fp8Format e4m3(symbol("e4m3fn"));
    const f32 global = load_global<f32>(p.global_scale);
    const u32 scale = e4m3.encode(global * (bit_cast<f32>(largest) * (1.0F / 6)));
    const f32 unit = e4m3.decode(scale);
    return {scale, 1.0F / (unit * (1.0F / global)), unit > 0};
  }

  template <class T>
  static PYHIP_DEVICE T* scale_at(const Arguments& p, Place group) {
    const Matrix<T> scales{static_cast<T*>(p.scale), p.ld_scale, 0, 0, scale_order(p.scale_layout)};
    if (p.scale_layout == symbol("km")) group = {group.column, group.row};
    return scales.at(group);
  }
};

}  // namespace pyhip_aot::device::quantize
