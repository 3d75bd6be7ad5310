// The softmax of rows that arrive a tile at a time. Scores are kept in units of log2.
#pragma once

#include "common/attention/wave_tiles.h"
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

template <class Config>
class OnlineSoftmax : WaveLayout<Config> {
  using Layout = WaveLayout<Config>;
  using Layout::rows;

 public:
  template <class Stored>
  PYHIP_DEVICE explicit OnlineSoftmax(const Queries<Stored>& queries) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      const Query query = queries.rows[Layout::block_row(atom, run)];
      const i32 row = Layout::lane_row(atom, run);
      tokens_[row] = query.token;
      scales_[row] = queries.scale * log2_e;
      if (queries.own_scale.data != nullptr) {
        scales_[row] *= load_global<f32>(queries.own_scale.at(query));
      }
    });
  }

  // Turns a tile's products into weights, and brings `sums` to the same scale.
  template <class Mask>
  PYHIP_DEVICE void weigh(Scores<Config>& scores, const Mask& mask, i32 first_key,
                          ValueSums<Config>& sums) {
    scores.update([&](f32 score, i32 row, i32 /*key*/) { return score * scales_[row]; });
    if (!mask.shows_all(first_key, Config::block_n)) {
      scores.update([&](f32 score, i32 row, i32 key) {
        const auto seen = mask.seen_by(tokens_[row], first_key + Scores<Config>::lane_key());
        return seen.holds(key) ? score : -infinity;
      });
    }

    f32 largest[rows];
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) largest[row] = totals_[row].largest;
    scores.update([&](f32 score, i32 row, i32 /*key*/) {
      largest[row] = Largest{}(largest[row], score);
      return score;
    });
    f32 factors[rows];
    bool has_risen = false;
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      factors[row] = totals_[row].raise_to(Chain::across_row(largest[row], Largest{}));
      has_risen |= factors[row] != 1;
    }
    if (has_risen) sums.scale(factors);  // seldom, after the first tiles

    scores.update([&](f32 score, i32 row, i32 /*key*/) { return totals_[row].add(score); });
  }

  // Until now each lane has summed its own keys. The whole wave takes part.
  PYHIP_DEVICE Exponentials total(i32 row) const {
    return {totals_[row].largest, Chain::across_row(totals_[row].sum, Sum{})};
  }

 private:
  Exponentials totals_[rows];
  f32 scales_[rows] = {};
  i32 tokens_[rows] = {};
};

}  // namespace pyhip_aot::device::attention
