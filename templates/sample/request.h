// One row: its logits, what is asked of it, and its random numbers.
//
// A draw is a race. Each token takes a random, exponentially distributed time, divided by its
// weight, and the quickest wins with just its share of the weights. No order of work can change
// that.
#pragma once

#include "common/long_grid.h"
#include "quantize/values.h"

namespace pyhip_aot::device::sample {

inline constexpr u32 segment_tokens = 128;
inline constexpr u32 segment_eights = segment_tokens / 8;

// Of a segment. Weights are relative to its top logit.
struct alignas(16) Summary {
  f32 top;
  f32 mass;
  f32 speed;  // of the winner, where nothing is filtered
  u32 winner;
};

// Bits that sort as the values do.
PYHIP_DEVICE u32 ordered(f32 value) {
  const u32 bits = bit_cast<u32>(value);
  return bits ^ (static_cast<u32>(static_cast<i32>(bits) >> 31) | 0x80000000);
}

PYHIP_DEVICE f32 from_ordered(u32 bits) {
  return bit_cast<f32>(bits >> 31 != 0 ? bits ^ 0x80000000 : ~bits);
}

// The largest of these has the largest value, and the lowest id among equals.
PYHIP_DEVICE u64 ranked(f32 value, u32 id) { return u64{ordered(value)} << 32 | ~id; }
PYHIP_DEVICE f32 value_in(u64 rank) { return from_ordered(rank >> 32); }
PYHIP_DEVICE u32 id_in(u64 rank) { return ~static_cast<u32>(rank); }

// 2^(rate * (logit - top)), also where both are infinite.
PYHIP_DEVICE f32 weight_of(f32 logit, f32 top, f32 rate) {
  return logit == top ? 1.0F : exp2((logit - top) * rate);
}

struct Logits {
  const void* x;
  i64 ldx;
  i32 k;
  i32 dtype;

  // NaN, and what lies past the end, read as -inf, and -0 as 0.
  PYHIP_DEVICE quantize::Eight eight(u32 row, u32 first) const {
    quantize::Eight values = quantize::load_eight(*this, row, first);
    PYHIP_UNROLL
    for (u32 i = 0; i < values.size; ++i)
      values[i] =
          first + i < static_cast<u32>(k) ? Largest{}(values[i] + 0.0F, -infinity) : -infinity;
    return values;
  }
};

class Request {
 public:
  bool is_greedy;
  f32 rate;
  u32 top_k;  // 0 for all
  f32 top_p;
  f32 min_p;

  template <class Arguments>
  PYHIP_DEVICE Request(const Arguments& p, u32 row) {
    const auto given = [&]<class T>(const T* tensor, T otherwise) {
      return tensor != nullptr ? load_global<T>(tensor + row) : otherwise;
    };
    const f32 temperature = given(p.temperature, 0.0F);
    const u32 count = given(p.top_k, 0);
    top_p = given(p.top_p, 1.0F);
    const f32 least = given(p.min_p, 0.0F);
    const u32 seed = given(p.seeds, 0);
    const u32 position = given(p.positions, 0);
    is_greedy = !(temperature > 0);
    rate = min(max(log2_e / temperature, 1e-30F), 1e38F);
    top_k = count < static_cast<u32>(p.vocab) ? count : 0;
    min_p = least > 0 ? min(least, 1.0F) : 0.0F;
    first_key_ = mixed(mixed(seed + 0x9E3779B9) ^ position);
    second_key_ = mixed(mixed(position + 0x7F4A7C15) + seed);
  }

  PYHIP_DEVICE bool has_top_p() const { return top_p < 1; }
  PYHIP_DEVICE bool filters() const { return top_k != 0 || has_top_p() || min_p > 0; }

  // Winners have times near 0, where a series keeps the bits that the logarithm would lose.
  PYHIP_DEVICE f32 speed(u32 id, f32 weight) const {
    const f32 u =
        min((static_cast<f32>(mixed(mixed(id + first_key_) ^ second_key_)) + 0.5F) * 0x1p-32F,
            0x1.FFFFFEp-1F);
    const f32 time =
        u < 1.0F / 32 ? u * (1 + u * (0.5F + u * (1.0F / 3))) : -log2(1 - u) * (1 / log2_e);
    return weight * reciprocal(time);
  }

 private:
  // MurmurHash3's finaliser: each bit of the input flips each bit of the result half the time.
  static PYHIP_DEVICE u32 mixed(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85EBCA6B;
    bits = (bits ^ bits >> 13) * 0xC2B2AE35;
    return bits ^ bits >> 16;
  }

  u32 first_key_;
  u32 second_key_;
};

}  // namespace pyhip_aot::device::sample
