// Elementary functions in f32, to a few units in the last place unless said. Subnormal inputs and
// results of exp2, log2, reciprocal and rsqrt may be taken as zero.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_SIM)
inline f32 exp2(f32 x) { return __builtin_exp2f(x); }
inline f32 log2(f32 x) { return __builtin_log2f(x); }
inline f32 reciprocal(f32 x) { return 1.0F / x; }
inline f32 rsqrt(f32 x) { return 1.0F / __builtin_sqrtf(x); }
#elif defined(PYHIP_AOT_AMD)
PYHIP_DEVICE f32 exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }
PYHIP_DEVICE f32 log2(f32 x) { return __builtin_amdgcn_logf(x); }
PYHIP_DEVICE f32 reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }
PYHIP_DEVICE f32 rsqrt(f32 x) { return __builtin_amdgcn_rsqf(x); }
#else
#define PYHIP_APPROXIMATE(name, instruction)                            \
  PYHIP_DEVICE f32 name(f32 x) {                                        \
    f32 result;                                                         \
    asm(instruction ".approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x)); \
    return result;                                                      \
  }
PYHIP_APPROXIMATE(exp2, "ex2")
PYHIP_APPROXIMATE(log2, "lg2")
PYHIP_APPROXIMATE(reciprocal, "rcp")
PYHIP_APPROXIMATE(rsqrt, "rsqrt")
#undef PYHIP_APPROXIMATE
#endif

inline constexpr f32 log2_e = 1.44269504F;

PYHIP_DEVICE f32 abs(f32 x) { return bit_cast<f32>(bit_cast<u32>(x) & 0x7FFFFFFF); }
PYHIP_DEVICE f32 sigmoid(f32 x) { return reciprocal(1.0F + exp2(-log2_e * x)); }

// To 2e-6 of itself. Near 0 the exponential would lose the result's bits, and a series takes over.
PYHIP_DEVICE f32 tanh(f32 x) {
  const f32 square = x * x;
  const f32 series = x * (1.0F + square * (-1.0F / 3 + square * (2.0F / 15)));
  return square < 1.0F / 64 ? series : 1.0F - 2.0F * reciprocal(1.0F + exp2(2 * log2_e * x));
}

// To 1e-5 of itself, however small. With t = 2 / (2 + |x|), log2(erfc(|x|) / t) + x^2 log2(e) is
// nearly a polynomial in t; this one is its least-squares fit at Chebyshev points.
PYHIP_DEVICE f32 erfc(f32 x) {
  const f32 t = reciprocal(1.0F + 0.5F * abs(x));
  f32 fit = -0.272187725F * t + 1.08930118F;
  fit = ((fit * t - 1.45219836F) * t + 0.511318342F) * t - 0.0601648837F;
  fit = ((fit * t + 0.56904343F) * t + 1.44058179F) * t - 1.82569484F;
  const f32 tail = t * exp2(fit - log2_e * x * x);
  return x < 0 ? 2.0F - tail : tail;
}

}  // namespace pyhip_aot::device
