// Arithmetic on two bf16 values in a u32. It rounds to nearest even and keeps subnormals.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

PYHIP_DEVICE u32 multiply_pairs(u32 a, u32 b) {
  u32 product;
  asm("mul.rn.bf16x2 %0, %1, %2;" : "=r"(product) : "r"(a), "r"(b));
  return product;
}

PYHIP_DEVICE u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
  u32 sum;
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(sum) : "r"(a), "r"(b), "r"(c));
  return sum;
}

// The larger magnitudes, or NaN if either is. The signs are those of a * b.
PYHIP_DEVICE u32 larger_magnitudes(u32 a, u32 b) {
  u32 larger;
  asm("max.NaN.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(larger) : "r"(a), "r"(b));
  return larger;
}

// The smaller magnitudes. The signs are those of a * b.
PYHIP_DEVICE u32 smaller_magnitudes(u32 a, u32 b) {
  u32 smaller;
  asm("min.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(smaller) : "r"(a), "r"(b));
  return smaller;
}

// Byte i of the result is the byte of high:low that nibble i of `nibbles` (0 to 7) names.
PYHIP_DEVICE u32 select_bytes(u32 low, u32 high, u32 nibbles) {
  u32 bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(nibbles));
  return bytes;
}

}  // namespace pyhip_aot::device::hopper
