// The operands of tcgen05. Its sums lie in tensor memory: 128 lanes, a row each, of 512 words.
#pragma once

#include "prelude/wgmma/types.h"

namespace pyhip_aot::device::blackwell {

inline constexpr i32 tensor_lanes = 128, tensor_columns = 512;

struct TensorAddress {
  u32 bits;

  PYHIP_DEVICE TensorAddress right(i32 columns) const { return {bits + columns}; }
  PYHIP_DEVICE TensorAddress down(i32 lanes) const { return {bits + (lanes << 16)}; }
};

// An instruction takes 32 bytes of each row.
enum class Kind : u8 { halves, fp8, mxfp8, mxfp4, nvfp4 };

// How many scales a row has in those 32 bytes.
PYHIP_HOST_DEVICE constexpr i32 slice_scales(Kind kind) {
  return kind == Kind::mxfp8 ? 1 : kind == Kind::mxfp4 ? 2 : kind == Kind::nvfp4 ? 4 : 0;
}

struct Product {
  i32 rows = tensor_lanes;  // twice that for a pair of blocks
  i32 width = 0;
  bool is_bf16 = false;
  bool turns_left = false;
  bool turns_right = false;
  i32 first_scale = 0;  // the byte of each word of scales
};

// The instruction descriptor, for f32 sums. A zero stands for fp16 or E4M3.
template <Kind kind>
PYHIP_HOST_DEVICE constexpr u32 describe(const Product& product) {
  constexpr bool is_fp4 = kind == Kind::mxfp4 || kind == Kind::nvfp4;
  const u32 format = is_fp4 || (kind == Kind::halves && product.is_bf16) ? 1 : 0;
  const u32 common = format << 7 | format << 10 | u32{product.turns_left} << 15 |
                     u32{product.turns_right} << 16 | product.width / 8 << 17 |
                     product.rows / 16 << 24;
  if constexpr (slice_scales(kind) == 0) {
    constexpr u32 f32_sums = 1 << 4;
    return common | f32_sums;
  } else {
    constexpr u32 e8m0_scales = kind == Kind::nvfp4 ? 0 : 1 << 23;
    return common | e8m0_scales | product.first_scale << 4 | product.first_scale << 29;
  }
}

struct ScaleAddresses {
  TensorAddress left = {};
  TensorAddress right = {};
};

// Four scales for each of 128 rows, as scale_layout=128x4 has them. They take four columns.
struct alignas(128) ScaleAtom {
  static constexpr i32 columns = 4;
  u8 bytes[512];

  PYHIP_DEVICE u64 descriptor() const {
    return hopper::SharedOperand::stacked_at(this, hopper::unused_stride).descriptor;
  }
};

}  // namespace pyhip_aot::device::blackwell
