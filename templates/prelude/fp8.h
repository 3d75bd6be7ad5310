// FP8 conversions that every target has, with the same bits on each.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// One of the two E4M3 kinds, chosen at run time or known to the compiler.
class Fp8Format {
 public:
  PYHIP_DEVICE explicit Fp8Format(i32 dtype) : is_fnuz_(dtype == symbol("e4m3fnuz")) {}

  PYHIP_DEVICE f32 largest() const { return is_fnuz_ ? 240.0F : 448.0F; }
  PYHIP_DEVICE u32 nan() const { return is_fnuz_ ? 0x80 : 0x7F; }

  // Saturates, and rounds to nearest even.
  PYHIP_DEVICE u32 encode(f32 value) const {
    const u32 bits = bit_cast<u32>(value) & 0x7FFFFFFF;
    const u32 clamped = min(bits, bit_cast<u32>(largest()));
    const u32 exponent = max(clamped >> 23, least_exponent());
    // Beside the rounder, an f32 has the spacing that FP8 has at this exponent.
    const u32 rounder = (exponent + 20) << 23;
    const u32 steps = bit_cast<u32>(bit_cast<f32>(clamped) + bit_cast<f32>(rounder)) - rounder;
    const u32 magnitude = (exponent - least_exponent()) * 8 + steps;
    const u32 sign = is_fnuz_ && magnitude == 0 ? 0 : bit_cast<u32>(value) >> 24 & 0x80;
    return bits > 0x7F800000 ? nan() : sign | magnitude;
  }

  // In order.
  PYHIP_DEVICE u32 encode_four(const Run& values) const {
    u32 codes = 0;
#if defined(PYHIP_AOT_HAS_FP8_CONVERSION) && !defined(PYHIP_AOT_SIM)
    if (!is_fnuz_) {
      asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
          " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
          : "=r"(codes)
          : "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]));
      return codes;
    }
#endif
    PYHIP_UNROLL
    for (i32 i = 0; i < Run::size; ++i) codes |= encode(values[i]) << 8 * i;
    return codes;
  }

  PYHIP_DEVICE f32 decode(u32 code) const {
    const f32 tiny = bit_cast<f32>((code & 0x80) << 24 | (code & 0x7F) << 20);
    const bool is_nan = (is_fnuz_ ? code : code & 0x7F) == nan();
    return is_nan ? bit_cast<f32>(0x7FC00000U) : tiny * (is_fnuz_ ? 0x1p119F : 0x1p120F);
  }

 private:
  PYHIP_DEVICE u32 least_exponent() const { return is_fnuz_ ? 127 - 7 : 127 - 6; }

  bool is_fnuz_;
};

// Four OCP values as fp16, in order. None comes out subnormal, which gfx90a's MFMA would flush.
PYHIP_DEVICE Vector<u32, 2> widen_to_fp16(u32 codes) {
  Vector<u32, 2> pairs{};
  PYHIP_UNROLL
  for (i32 half = 0; half < 2; ++half) {
#if defined(PYHIP_AOT_HAS_FP8_CONVERSION) && !defined(PYHIP_AOT_SIM)
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
        : "=r"(pairs[half])
        : "h"(static_cast<u16>(codes >> 16 * half)));
#else
    // In fp16's fields the bits read as 2^-8 of their value. Only NaN's carry into the top one.
    const u32 bytes = permute_bytes(codes, 0, half == 0 ? 0x01040004 : 0x03040204);
    const u32 magnitudes = bytes >> 1 & 0x3F803F80;
    const u32 nans = (magnitudes + 0x00800080) & 0x40004000;
    pairs[half] = scale_fp16_pair((bytes & 0x80008000) | nans | magnitudes, 256.0F);
#endif
  }
  return pairs;
}

#if defined(PYHIP_AOT_FP8_IS_FNUZ)
inline constexpr i32 target_fp8 = symbol("e4m3fnuz");
#else
inline constexpr i32 target_fp8 = symbol("e4m3fn");
#endif
using TargetFp8 = Element<target_fp8>;

// To the target's own kind, in order. AMD's instruction does not saturate, so none may be too
// large.
PYHIP_DEVICE u32 encode_four_in_range(const Run& values) {
#if defined(PYHIP_AOT_HAS_FP8) && !defined(PYHIP_AOT_SIM)
  const i32 low = __builtin_amdgcn_cvt_pk_fp8_f32(values[0], values[1], 0, false);
  return __builtin_amdgcn_cvt_pk_fp8_f32(values[2], values[3], low, true);
#else
  return Fp8Format(target_fp8).encode_four(values);
#endif
}

// Four values of the target's own kind, in order.
PYHIP_DEVICE Run decode_four(u32 codes) {
#if defined(PYHIP_AOT_HAS_FP8) && defined(PYHIP_AOT_SIM)
  const Fp8Format format(target_fp8);
  const auto value = [&](u32 i) { return format.decode(codes >> 8 * i & 0xFF); };
  return {{value(0), value(1), value(2), value(3)}};
#elif defined(PYHIP_AOT_HAS_FP8)
  const auto low = __builtin_amdgcn_cvt_pk_f32_fp8(static_cast<i32>(codes), false);
  const auto high = __builtin_amdgcn_cvt_pk_f32_fp8(static_cast<i32>(codes), true);
  return {{low[0], low[1], high[0], high[1]}};
#else
  const auto halves = bit_cast<Vector<fp16, 4> >(widen_to_fp16(codes));
  return {{to_f32(halves[0]), to_f32(halves[1]), to_f32(halves[2]), to_f32(halves[3])}};
#endif
}

// The same as a 16-bit type, which holds them exactly.
template <class T>
PYHIP_DEVICE Vector<u32, 2> widened_four(u32 codes) {
#if defined(PYHIP_AOT_CDNA) && defined(PYHIP_AOT_HAS_FP4) && !defined(PYHIP_AOT_SIM)
  if constexpr (is_same<T, bf16>) {
    return {{bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp8(codes, 1.0F, false)),
             bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_bf16_fp8(codes, 1.0F, true))}};
  } else {
    return {{bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp8(codes, 1.0F, false)),
             bit_cast<u32>(__builtin_amdgcn_cvt_scalef32_pk_f16_fp8(codes, 1.0F, true))}};
  }
#endif
  const Run values = decode_four(codes);
  Vector<u32, 2> wide{};
  PYHIP_UNROLL
  for (i32 pair = 0; pair < 2; ++pair) {
    wide[pair] = pack_exact_pair<T>(values[2 * pair], values[2 * pair + 1]);
  }
  return wide;
}

}  // namespace pyhip_aot::device
