// The running sum of a row's exponentials. Scores are kept in units of log2.
#pragma once

#include "prelude/lanes.h"
#include "prelude/math.h"

namespace pyhip_aot::device::attention {

// The product is rounded here. Fused with a later subtraction, a huge one would not cancel itself.
PYHIP_DEVICE f32 in_log2_units(f32 natural) {
  u32 bits = bit_cast<u32>(natural * log2_e);
  pin(bits);
  return bit_cast<f32>(bits);
}

// The sum of a row's exponentials is `sum` * 2^largest. Starting from the lowest finite number,
// and not -inf, keeps NaN out of a row that has seen nothing yet.
struct alignas(8) Exponentials {
  f32 largest = lowest_f32;
  f32 sum = 0;

  // Returns the factor by which all that was weighted so far must shrink.
  PYHIP_DEVICE f32 raise_to(f32 score) {
    const f32 before = largest;
    largest = Largest{}(largest, score);
    const f32 factor = exp2(before - largest);
    sum *= factor;
    return factor;
  }

  // Returns the weight of a score that is no more than `largest`.
  PYHIP_DEVICE f32 add(f32 score) {
    const f32 weight = exp2(score - largest);
    sum += weight;
    return weight;
  }

  PYHIP_DEVICE f32 natural_log() const { return (largest + log2(sum)) * 0.693147181F; }
};

}  // namespace pyhip_aot::device::attention
