// Lies over the stock file: plays mma.m16n8k16 with shuffles, by PTX's layouts of its fragments.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// With g = lane / 4 and t = lane % 4, each word holding two values along k:
//   a[0] (g, 2t)    a[1] (g + 8, 2t)    a[2] (g, 2t + 8)    a[3] (g + 8, 2t + 8)    as (row, k)
//   b0 (2t, g)      b1 (2t + 8, g)                                                  as (k, column)
//   c0 (g, 2t)      c1 (g, 2t + 1)      c2 (g + 8, 2t)      c3 (g + 8, 2t + 1)
template <class T>
void m16n8k16(f32& c0, f32& c1, f32& c2, f32& c3, const Chunk& a, u32 b0, u32 b1) {
  const auto dot = [](u32 x, u32 y) {
    const auto left = bit_cast<Vector<T, 2>>(x);
    const auto right = bit_cast<Vector<T, 2>>(y);
    return to_f32(left[0]) * to_f32(right[0]) + to_f32(left[1]) * to_f32(right[1]);
  };
  const i32 g = lane_id() / 4;
  const i32 column = 2 * (lane_id() % 4);
  for (i32 half = 0; half < 2; ++half) {
    for (i32 t = 0; t < 4; ++t) {
      const u32 upper = shuffle(a[2 * half], 4 * g + t);
      const u32 lower = shuffle(a[2 * half + 1], 4 * g + t);
      const u32 even = shuffle(half == 0 ? b0 : b1, 4 * column + t);
      const u32 odd = shuffle(half == 0 ? b0 : b1, 4 * (column + 1) + t);
      c0 += dot(upper, even);
      c1 += dot(upper, odd);
      c2 += dot(lower, even);
      c3 += dot(lower, odd);
    }
  }
}

}  // namespace pyhip_aot::device
