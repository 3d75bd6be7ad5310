// Arithmetic on two 16-bit values in a u32, bf16 unless said. It rounds to nearest even and keeps
// subnormals.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their assembly text
template <class T = bf16>
PYHIP_DEVICE u32 multiply_pairs(u32 a, u32 b) {
  if constexpr (is_same<T, bf16>) {
    asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("mul.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}

template <class T>
PYHIP_DEVICE u32 add_pairs(u32 a, u32 b) {
  if constexpr (is_same<T, bf16>) {
    asm("add.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  } else {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  }
  return a;
}
// NOLINTEND(bugprone-branch-clone)

// The low (0) or high (1) value in both halves. The instruction that takes it does this for free.
PYHIP_DEVICE u32 both_of(u32 pair, i32 half) {
  if (half == 0) asm("{ .reg .b16 a, b; mov.b32 {a, b}, %0; mov.b32 %0, {a, a}; }" : "+r"(pair));
  if (half == 1) asm("{ .reg .b16 a, b; mov.b32 {a, b}, %0; mov.b32 %0, {b, b}; }" : "+r"(pair));
  return pair;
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
