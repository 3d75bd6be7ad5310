// AMD's matrix instructions, one function a family: c += a * b. They are builtins and never inline
// assembly, which would get no wait states.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_CDNA)

// size x size x depth, where a lane's operand is four or eight 16-bit values.
template <class T, i32 size, class Operand, class Result>
PYHIP_DEVICE void mfma(const Operand& a, const Operand& b, Result& c) {
  constexpr i32 values = sizeof(Operand) / sizeof(T);
  if constexpr (is_same<T, fp16>) {
    const auto x = bit_cast<Native<_Float16, values>>(a);
    const auto y = bit_cast<Native<_Float16, values>>(b);
    if constexpr (values == 4 && size == 16) {
      c = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0);
    } else if constexpr (values == 4) {
      c = __builtin_amdgcn_mfma_f32_32x32x8f16(x, y, c, 0, 0, 0);
    } else if constexpr (size == 16) {
      c = __builtin_amdgcn_mfma_f32_16x16x32_f16(x, y, c, 0, 0, 0);
    } else {
      c = __builtin_amdgcn_mfma_f32_32x32x16_f16(x, y, c, 0, 0, 0);
    }
  } else if constexpr (values == 4) {
    const auto x = bit_cast<Native<short, values>>(a);
    const auto y = bit_cast<Native<short, values>>(b);
    if constexpr (size == 16) {
      c = __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(x, y, c, 0, 0, 0);
    } else {
      c = __builtin_amdgcn_mfma_f32_32x32x8bf16_1k(x, y, c, 0, 0, 0);
    }
  } else {
    const auto x = bit_cast<Native<__bf16, values>>(a);
    const auto y = bit_cast<Native<__bf16, values>>(b);
    if constexpr (size == 16) {
      c = __builtin_amdgcn_mfma_f32_16x16x32_bf16(x, y, c, 0, 0, 0);
    } else {
      c = __builtin_amdgcn_mfma_f32_32x32x16_bf16(x, y, c, 0, 0, 0);
    }
  }
}

#if defined(PYHIP_AOT_HAS_FP4)
// 16x16x128 or 32x32x64 on E2M1 codes; a lane gives 32 of them and their E8M0 scale.
template <i32 size, class Result>
PYHIP_DEVICE void mfma_scaled_fp4(const Chunk& a, u32 a_scale, const Chunk& b, u32 b_scale,
                                  Result& c) {
  constexpr i32 e2m1 = 4;
  const auto x = bit_cast<Native<i32, 8>>(Vector<Chunk, 2>{{a, {}}});
  const auto y = bit_cast<Native<i32, 8>>(Vector<Chunk, 2>{{b, {}}});
  if constexpr (size == 16) {
    c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, c, e2m1, e2m1, 0, a_scale, 0,
                                                         b_scale);
  } else {
    c = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(x, y, c, e2m1, e2m1, 0, a_scale, 0,
                                                        b_scale);
  }
}

// 16x16x128 on E4M3. A lane's scale is of the block of its group's number, whichever codes it has.
template <class Result>
PYHIP_DEVICE void mfma_scaled_fp8(const Vector<Chunk, 2>& a, u32 a_scale, const Vector<Chunk, 2>& b,
                                  u32 b_scale, Result& c) {
  c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(
      bit_cast<Native<i32, 8>>(a), bit_cast<Native<i32, 8>>(b), c, 0, 0, 0, a_scale, 0, b_scale);
}
#endif

#else

// 16x16x16, where a lane's operand is sixteen 16-bit values on RDNA3 and eight on RDNA4.
template <class T, class Operand>
PYHIP_DEVICE void wmma(const Operand& a, const Operand& b, Native<f32, 8>& c) {
  constexpr i32 values = sizeof(Operand) / sizeof(T);
  if constexpr (is_same<T, fp16>) {
    const auto x = bit_cast<Native<_Float16, values>>(a);
    const auto y = bit_cast<Native<_Float16, values>>(b);
    if constexpr (values == 16) {
      c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, c);
    } else {
      c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, c);
    }
  } else {
    const auto x = bit_cast<Native<short, values>>(a);
    const auto y = bit_cast<Native<short, values>>(b);
    if constexpr (values == 16) {
      c = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(x, y, c);
    } else {
      c = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(x, y, c);
    }
  }
}

#endif

// 16x16 on signed bytes, of which a lane gives 4, 8 or 16. `c` holds the bits of i32 sums.
template <class Operand, class Result>
PYHIP_DEVICE void multiply_int8(const Operand& a, const Operand& b, Result& c) {
  constexpr i32 words = sizeof(Operand) / 4;
  auto sums = __builtin_bit_cast(Native<i32, sizeof(Result) / 4>, c);
#if defined(PYHIP_AOT_CDNA)
  if constexpr (words == 1) {
    sums = __builtin_amdgcn_mfma_i32_16x16x16i8(a[0], b[0], sums, 0, 0, 0);
  } else if constexpr (words == 2) {
    sums =
        __builtin_amdgcn_mfma_i32_16x16x32_i8(bit_cast<long>(a), bit_cast<long>(b), sums, 0, 0, 0);
  } else {
    sums = __builtin_amdgcn_mfma_i32_16x16x64_i8(bit_cast<Native<i32, words>>(a),
                                                 bit_cast<Native<i32, words>>(b), sums, 0, 0, 0);
  }
#else
  constexpr bool is_signed = true, clamps = false;
  const auto x = bit_cast<Native<i32, words>>(a);
  const auto y = bit_cast<Native<i32, words>>(b);
  if constexpr (words == 4) {
    sums = __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32(is_signed, x, is_signed, y, sums, clamps);
  } else {
    sums =
        __builtin_amdgcn_wmma_i32_16x16x16_iu8_w32_gfx12(is_signed, x, is_signed, y, sums, clamps);
  }
#endif
  c = __builtin_bit_cast(Result, sums);
}

// On the target's own FP8. A lane's operand is 8 or 32 values.
#if defined(PYHIP_AOT_HAS_FP8)
template <i32 size, class Operand, class Result>
PYHIP_DEVICE void multiply_fp8(const Operand& a, const Operand& b, Result& c) {
#if PYHIP_AOT_FP8_LANE_VALUES == 32
  // Literal zeros for the scales choose the unscaled instruction.
  const auto x = bit_cast<Native<i32, 8>>(a);
  const auto y = bit_cast<Native<i32, 8>>(b);
  if constexpr (size == 16) {
    c = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, c, 0, 0, 0, 0, 0, 0);
  } else {
    c = __builtin_amdgcn_mfma_scale_f32_32x32x64_f8f6f4(x, y, c, 0, 0, 0, 0, 0, 0);
  }
#elif defined(PYHIP_AOT_CDNA)
  if constexpr (size == 16) {
    c = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(bit_cast<long>(a), bit_cast<long>(b), c, 0, 0,
                                                   0);
  } else {
    c = __builtin_amdgcn_mfma_f32_32x32x16_fp8_fp8(bit_cast<long>(a), bit_cast<long>(b), c, 0, 0,
                                                   0);
  }
#else
  c = __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(bit_cast<Native<i32, 2>>(a),
                                                           bit_cast<Native<i32, 2>>(b), c);
#endif
}
#endif

}  // namespace pyhip_aot::device
