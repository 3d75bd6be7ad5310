// The online softmax of the two rows that a lane has in a wgmma accumulator.
#pragma once

#include "common/attention/queries.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::attention {

class WarpgroupSoftmax {
 public:
  static constexpr i32 rows = 2;
  using Rows = Vector<f32, rows>;

  // Of sum i of an accumulator. Its column counts from the lane's first.
  static PYHIP_DEVICE constexpr i32 row_of(i32 i) { return i / 2 % rows; }
  static PYHIP_DEVICE constexpr i32 column_of(i32 i) { return i / 4 * 8 + i % 2; }

  // The lane's second row is eight after its first.
  template <class Stored>
  PYHIP_DEVICE WarpgroupSoftmax(const Queries<Stored>& queries, u32 first_row) {
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const Query query = queries.rows[first_row + 8 * row];
      tokens_[row] = query.token;
      scales_[row] = queries.log2_scale(query);
    }
  }

  // Turns a tile's products into weights. Most tiles take one multiply-add for each; those with a
  // mask, or with scores too large for the product to cancel itself, are scaled first.
  template <i32 keys, class Mask>
  PYHIP_DEVICE void weigh(hopper::Accumulator<keys>& scores, const Mask& mask, i32 first_key) {
    Rows unapplied = scales_;
    Rows largest = largest_of(scores, unapplied);
    const bool is_tame =
        scales_[0] > 0 && scales_[1] > 0 && abs(largest[0]) + abs(largest[1]) < 2048;
    if (!is_tame || first_key < 0 || !mask.shows_all(first_key, keys)) {
      scale_and_mask(scores, mask, first_key + lane_id() % 4 * 2);
      unapplied = {{1, 1}};
      largest = largest_of(scores, unapplied);
    }

    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const f32 risen = across_lanes<1, 4>(largest[row], Largest{});
      const f32 before = totals_[row].largest;
      factors_[row] = totals_[row].raise_to(risen - before > slack ? risen : before);
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      scores.sums[i] = totals_[row_of(i)].add(scores.sums[i] * unapplied[row_of(i)]);
    }
  }

  // Brings the sums of values to the scale of the last weights.
  template <i32 channels>
  PYHIP_DEVICE void rescale(hopper::Accumulator<channels>& values) const {
    if (factors_[0] == 1 && factors_[1] == 1) return;
    PYHIP_UNROLL
    for (i32 i = 0; i < channels / 2; ++i) values.sums[i] *= factors_[row_of(i)];
  }

  // Until now each lane has summed its own keys. The whole warp takes part.
  PYHIP_DEVICE Exponentials total(i32 row) const {
    return {totals_[row].largest, across_lanes<1, 4>(totals_[row].sum, Sum{})};
  }

 private:
  // Weights may reach 2^slack before a row's scale moves, so after the first tile it seldom does.
  static constexpr f32 slack = 8;

  template <i32 keys>
  static PYHIP_DEVICE Rows largest_of(const hopper::Accumulator<keys>& scores,
                                      const Rows& factors) {
    Run chains = scores.piece(0);
    PYHIP_UNROLL
    for (i32 i = 4; i < keys / 2; ++i) chains[i % 4] = Largest{}(chains[i % 4], scores.sums[i]);
    return {{factors[0] * Largest{}(chains[0], chains[1]),
             factors[1] * Largest{}(chains[2], chains[3])}};
  }

  template <i32 keys, class Mask>
  PYHIP_DEVICE void scale_and_mask(hopper::Accumulator<keys>& scores, const Mask& mask,
                                   i32 lane_key) const {
    const decltype(mask.seen_by(0, 0)) seen[rows] = {mask.seen_by(tokens_[0], lane_key),
                                                     mask.seen_by(tokens_[1], lane_key)};
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      scores.sums[i] =
          seen[row_of(i)].holds(column_of(i)) ? scores.sums[i] * scales_[row_of(i)] : -infinity;
    }
  }

  Rows scales_ = {};
  i32 tokens_[rows] = {};
  Exponentials totals_[rows];
  f32 factors_[rows] = {};
};

}  // namespace pyhip_aot::device::attention
