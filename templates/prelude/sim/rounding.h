// Between f32 and the 16-bit formats, as host code.
#pragma once

#include "prelude/types.h"

namespace pyhip_aot::device {

inline f32 to_f32(bf16 value) { return bit_cast<f32>(u32{value.bits} << 16); }

inline f32 to_f32(fp16 value) {
  const u32 shifted = (value.bits & 0x7FFFU) << 13;
  const u32 magnitude = shifted >= 0x0F800000 ? shifted | 0x7F800000
                                              : bit_cast<u32>(bit_cast<f32>(shifted) * 0x1p112F);
  return bit_cast<f32>((value.bits & 0x8000U) << 16 | magnitude);
}

// By hand, because the compiler's own conversions need a runtime library that a host may lack.
template <class T>
u32 rounded_bits(f32 value) {
  const u32 sign = bit_cast<u32>(value) >> 16 & 0x8000;
  const u32 bits = bit_cast<u32>(value) & 0x7FFFFFFF;
  if (bits > 0x7F800000) return 0x7FFF;
  if constexpr (is_same<T, bf16>) {
    return sign | (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  } else {
    static_assert(is_same<T, fp16>);
    // Beside 0.5, an f32 has the spacing of fp16's subnormals.
    if (bits < 0x38800000) return sign | (bit_cast<u32>(bit_cast<f32>(bits) + 0.5F) & 0x7FF);
    return sign | min((bits - 0x38000000 + 0xFFF + (bits >> 13 & 1)) >> 13, 0x7C00U);
  }
}

}  // namespace pyhip_aot::device
