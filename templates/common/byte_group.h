// Values that share a scale, and their codes in a `format` of e4m3fn, e4m3fnuz or int8.
#pragma once

#include "prelude/fp8.h"
#include "prelude/math.h"

namespace pyhip_aot::device {

// As f32 bits, among which NaN and infinity sort above every finite value.
template <i32 count>
PYHIP_DEVICE u32 largest_magnitude(const Vector<f32, count>& values) {
  u32 largest = 0;
  PYHIP_UNROLL
  for (const f32 value : values.items) largest = max(largest, bit_cast<u32>(abs(value)));
  return largest;
}

class ByteGroup {
 public:
  ByteGroup() = default;
  PYHIP_DEVICE ByteGroup(i32 format, f32 scale)
      : format_(format), scale_(scale), inverse_(1.0F / scale) {}

  // With the scale that brings the largest_magnitude() to the format's largest.
  template <class Arguments>
  static PYHIP_DEVICE ByteGroup fitting(const Arguments& p, u32 largest) {
    constexpr u32 infinity_bits = 0x7F800000;
    f32 scale = bit_cast<f32>(largest) /
                (p.format == symbol("int8") ? 127.0F : Fp8Format(p.format).largest());
    if (scale < 0x1p-126F) scale = 1.0F;
    if (p.scale_rounding == symbol("pow2"))
      scale = bit_cast<f32>((bit_cast<u32>(scale) + 0x7FFFFF) & infinity_bits);
    return {p.format, largest >= infinity_bits ? bit_cast<f32>(0x7FC00000U) : scale};
  }

  PYHIP_DEVICE f32 scale() const { return scale_; }

  // Another lane's, for encode() alone. The whole wave takes part.
  PYHIP_DEVICE ByteGroup of_lane(i32 lane) const {
    ByteGroup other = *this;
    other.inverse_ = bit_cast<f32>(shuffle(bit_cast<u32>(inverse_), lane));
    return other;
  }

  // In order. Saturates, and rounds to nearest even. FP8 is quicker for the very values that the
  // scale was fitted to, in the target's own kind.
  template <bool is_fitted_to_target = false, i32 count>
  PYHIP_DEVICE Vector<u32, cdiv(count, 4)> encode(const Vector<f32, count>& values) const {
    Vector<Run, cdiv(count, 4)> runs{};
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) runs[i / 4][i % 4] = values[i] * inverse_;
    Vector<u32, cdiv(count, 4)> codes{};
    const auto each_run = [&](const auto& encode_four) {
      PYHIP_UNROLL
      for (i32 i = 0; i < runs.size; ++i) codes[i] = encode_four(runs[i]);
    };
    if (format_ == symbol("int8")) {
      each_run([](const Run& run) { return as_integers(run); });
    } else if constexpr (is_fitted_to_target) {
      each_run([](const Run& run) { return encode_four_in_range(run); });
    } else {
      each_run([&](const Run& run) { return Fp8Format(format_).encode_four(run); });
    }
    return codes;
  }

 private:
  // Beside 1.5 * 2^23 an f32 counts in ones. NaN becomes 0.
  static PYHIP_DEVICE u32 as_integers(const Run& run) {
    Chunk words{};
    PYHIP_UNROLL
    for (i32 i = 0; i < Run::size; ++i) {
      const f32 above = run[i] >= -128 ? run[i] : (run[i] < 0 ? -128.0F : 0.0F);
      words[i] = bit_cast<u32>(min(above, 127.0F) + 0x1.8p23F);
    }
    return permute_bytes(permute_bytes(words[0], words[1], 0x0400),
                         permute_bytes(words[2], words[3], 0x0400), 0x05040100);
  }

  i32 format_ = 0;
  f32 scale_ = 1;
  f32 inverse_ = 1;
};

}  // namespace pyhip_aot::device
