// A sum of squares that does not overflow, as one in f32 does from values of 1e19. Beside the plain
// sum it carries one of shrunken values, which is used only if the plain one is infinite.
#pragma once

#include "prelude/lanes.h"
#include "prelude/math.h"

namespace pyhip_aot::device {

// After this, 2^31 squares of any finite f32 have a finite sum.
inline constexpr f32 shrink = 0x1p-80F;

using Squares = Vector<f32, 2>;  // plain, and shrunken

struct SumOfEach {
  template <class Values>
  PYHIP_DEVICE Values operator()(const Values& a, const Values& b) const {
    return each([](f32 x, f32 y) { return x + y; }, a, b);
  }
};

// Of a thread's own values. for_each_value(visit) is called a second time only after an overflow.
template <class ForEachValue>
PYHIP_DEVICE Squares squares_of(const ForEachValue& for_each_value) {
  f32 plain = 0;
  for_each_value([&](f32 value) { plain += value * value; });
  if (plain != infinity) return {{plain, plain * shrink * shrink}};
  f32 shrunken = 0;
  for_each_value([&](f32 value) { shrunken += (value * shrink) * (value * shrink); });
  return {{plain, shrunken}};
}

// 1 / sqrt(mean square + eps)
PYHIP_DEVICE f32 inverse_rms(const Squares& squares, f32 count, f32 eps) {
  const bool overflows = squares[0] == infinity;
  const f32 sum = overflows ? squares[1] : squares[0];
  return rsqrt(sum / count + (overflows ? 0 : eps)) * (overflows ? shrink : 1);
}

}  // namespace pyhip_aot::device
