// NVIDIA's matrix instruction for a warp: c += a * b.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// PTX is the only way to this instruction, and ptxas schedules it like any other. On signed bytes
// it is twice as deep, and `c` holds the bits of i32 sums.
template <class T>
PYHIP_DEVICE void m16n8k16(f32& c0, f32& c1, f32& c2, f32& c3, const Chunk& a, u32 b0, u32 b1) {
  if constexpr (is_same<T, i8>) {
    auto sums = bit_cast<Chunk>(Run{{c0, c1, c2, c3}});
    asm volatile(
        "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
    c0 = bit_cast<f32>(sums[0]);
    c1 = bit_cast<f32>(sums[1]);
    c2 = bit_cast<f32>(sums[2]);
    c3 = bit_cast<f32>(sums[3]);
  } else if constexpr (is_same<T, bf16>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    static_assert(is_same<T, fp16>);
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

}  // namespace pyhip_aot::device
