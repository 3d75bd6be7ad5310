// The softmax of rows that arrive a tile at a time.
#pragma once

#include "common/attention/wave_tiles.h"

namespace pyhip_aot::device::attention {

template <class Config, class Mask>
class OnlineSoftmax : WaveLayout<Config> {
  using Layout = WaveLayout<Config>;
  using Layout::rows;

 public:
  template <class Stored>
  PYHIP_DEVICE OnlineSoftmax(const Queries<Stored>& queries, const Mask& mask)
      : mask_(mask), has_bias_(queries.bias.is_active()) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      const Query query = queries.rows[Layout::block_row(atom, run)];
      const i32 row = Layout::lane_row(atom, run);
      seen_[row] = mask.seen_by(query.token);
      steady_[row] = -infinity;
      scales_[row] = queries.log2_scale(query);
    });
  }

  // Turns a tile's products into weights, and brings `sums` to the same scale.
  template <class Sums, class FindRows>
  PYHIP_DEVICE void weigh(Scores<Config>& scores, i32 first_key, Sums& sums,
                          const FindRows& find_rows) {
    scores.update([&](f32 score, i32 row, i32 /*key*/) { return score * scales_[row]; });
    const i32 lane_key = first_key + Scores<Config>::lane_key();
    if (has_bias_) {
      const BiasedRows own = find_rows();
      const auto query_of = [&](i32 row) { return own.rows[Layout::block_row_of(row)]; };
      apply<rows>(own.bias, query_of, lane_key,
                  [&](const auto& change) { update_in_order(scores, change); });
    }
    if (!mask_.shows_all(first_key, Config::block_n)) {
      update_in_order(scores, [&](f32 score, i32 row, i32 key) {
        return seen_[row].from(lane_key).holds(key) ? score : -infinity;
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

  // As weigh(), but it gives take(weights) its result. Most tiles have no mask, and no score far
  // above those before. So it first weighs against the old maximum, and looks for a new one only if
  // the sums show the need.
  template <class Sums, class FindRows, class Take>
  PYHIP_DEVICE void weigh_quickly(Scores<Config>& scores, i32 first_key, Sums& sums,
                                  const FindRows& find_rows, const Take& take) {
    constexpr f32 largest_sum = 4096;  // well within fp16
    Scores<Config> weights = scores;
    f32 added[rows] = {};
    // The pins keep out packed instructions, which could not run beside the matrix pipe.
    weights.update([&](f32 score, i32 row, i32 /*key*/) {
      f32 exponent = score * scales_[row] - steady_[row];
      pin(exponent);
      return exponent;
    });
    weights.update([&](f32 exponent, i32 /*row*/, i32 /*key*/) { return exp2(exponent); });
    keep_order();
    weights.update([&](f32 weight, i32 row, i32 key) {
      added[row] = key == 0 ? weight : added[row] + weight;
      if (key != 0 && row == 0) pin(added[row]);
      return weight;
    });
    take(weights);
    f32 all = added[0];
    PYHIP_UNROLL
    for (i32 row = 1; row < rows; ++row) all += added[row];
    if (in_any_lane(!(all <= largest_sum)) || has_bias_ ||
        !mask_.shows_all(first_key, Config::block_n)) [[unlikely]] {
      weigh(scores, first_key, sums, find_rows);
      take(scores);
      PYHIP_UNROLL
      for (i32 row = 0; row < rows; ++row) {
        // A huge maximum was rounded, and would not cancel the product that is fused above.
        steady_[row] = abs(totals_[row].largest) < 1024 ? totals_[row].largest : -infinity;
        added[row] = 0;
      }
    }
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      totals_[row].sum += added[row];
      pin(totals_[row].sum);
    }
  }

  // Until now each lane has summed its own keys. The whole wave takes part.
  PYHIP_DEVICE Exponentials total(i32 row) const {
    return {totals_[row].largest, Chain::across_row(totals_[row].sum, Sum{})};
  }

 private:
  // One score after another, so that a rare path needs no registers of its own.
  template <class Change>
  static PYHIP_DEVICE void update_in_order(Scores<Config>& scores, const Change& change) {
    scores.update([&](f32 score, i32 row, i32 key) {
      score = change(score, row, key);
      pin(score);
      keep_order();
      return score;
    });
  }

  const Mask& mask_;
  bool has_bias_;
  Exponentials totals_[rows];
  f32 scales_[rows] = {};
  f32 steady_[rows] = {};  // the maximum, or -infinity to make weigh_quickly() look again
  typename Mask::Seen seen_[rows] = {};
};

}  // namespace pyhip_aot::device::attention
