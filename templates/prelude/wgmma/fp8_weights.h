// Rounds an accumulator's values to FP8, for the next product.
#pragma once

#include "prelude/fp8.h"

namespace pyhip_aot::device {

// To e4m3fn, in order. Saturates, and rounds to nearest even.
PYHIP_DEVICE u32 encode_four(const Run& values) {
  u32 codes = 0;
#if defined(PYHIP_AOT_SIM)
  for (i32 i = 0; i < 4; ++i) codes |= Fp8Format(symbol("e4m3fn")).encode(values[i]) << 8 * i;
#else
  asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
      " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
      : "=r"(codes)
      : "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]));
#endif
  return codes;
}

}  // namespace pyhip_aot::device
