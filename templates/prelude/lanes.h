// Exchanges and reductions over the lanes of a wave.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

inline constexpr f32 infinity = __builtin_bit_cast(f32, 0x7F800000U);
inline constexpr f32 lowest_f32 = -0x1.FFFFFEp127F;

// A Run, rounded to a 16-bit type.
using PackedRun = Vector<u32, 2>;

struct Sum {
  template <class T>
  PYHIP_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

// Passes over a NaN.
struct Largest {
  PYHIP_DEVICE f32 operator()(f32 a, f32 b) const {
#ifdef __CUDACC_RTC__
    return fmaxf(a, b);
#else
    return __builtin_fmaxf(a, b);
#endif
  }

  template <class T>
  PYHIP_DEVICE T operator()(T a, T b) const {
    return max(a, b);
  }
};

template <i32 mask, class T>
PYHIP_DEVICE T exchanged(T value) {
  auto words = bit_cast<Vector<u32, sizeof(T) / 4>>(value);
  PYHIP_UNROLL
  for (u32& word : words.items) word = shuffle_xor<mask>(word);
  return bit_cast<T>(words);
}

// Among lanes whose numbers differ in `bit`, the lower one's `second` changes places with the upper
// one's `first`. Fragment::traded() says where the values are then.
template <i32 bit>
PYHIP_DEVICE void trade(u32& first, u32& second) {
  const bool is_upper = (lane_id() & bit) != 0;
  const u32 received = shuffle_xor<bit>(is_upper ? first : second);
  first = is_upper ? received : first;
  second = is_upper ? second : received;
}

// Joins the lanes whose numbers differ only in the bits from `first_bit` up to, but not including,
// `end_bit`. They all get the same result.
template <i32 first_bit, i32 end_bit, class T, class Join>
PYHIP_DEVICE T across_lanes(T value, const Join& join) {
  if constexpr (first_bit < end_bit) {
    return across_lanes<2 * first_bit, end_bit>(join(value, exchanged<first_bit>(value)), join);
  } else {
    return value;
  }
}

template <class T, class Join>
PYHIP_DEVICE T across_wave(T value, const Join& join) {
  return across_lanes<1, wave_size>(value, join);
}

// The whole wave takes part.
PYHIP_DEVICE bool in_any_lane(bool holds) {
#if defined(PYHIP_AOT_CDNA) && !defined(PYHIP_AOT_SIM)
  return __builtin_amdgcn_ballot_w64(holds) != 0;
#else
  return across_wave(u32{holds}, Largest{}) != 0;
#endif
}

}  // namespace pyhip_aot::device
