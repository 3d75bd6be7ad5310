// The softmax of rows that arrive a tile at a time.
#pragma once

#include "common/attention/wave_tiles.h"

namespace pyhip_aot::device::attention {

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
      scales_[row] = queries.log2_scale(query);
    });
  }

  // Turns a tile's products into weights, and brings `sums` to the same scale.
  template <class Mask, class Sums>
  PYHIP_DEVICE void weigh(Scores<Config>& scores, const Mask& mask, i32 first_key, Sums& sums) {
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
