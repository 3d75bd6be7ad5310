// The online softmax of the two rows that a lane has in a wgmma accumulator.
#pragma once

#include "common/attention/queries.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::attention {

class WarpgroupSoftmax {
  template <i32 width>
  using Own = typename hopper::Accumulator<width>::Own;
  using Piece = Own<8>;  // every width has the same rows

 public:
  static constexpr i32 rows = Piece::rows;
  using Rows = Vector<f32, rows>;

  template <class Stored>
  PYHIP_DEVICE WarpgroupSoftmax(const Queries<Stored>& queries, u32 first_row) {
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const Query query = queries.rows[first_row + Piece::down(row)];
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
      scale_and_mask(scores, mask, first_key + Piece::column());
      unapplied = {{1, 1}};
      largest = largest_of(scores, unapplied);
    }

    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const f32 risen = Piece::across_row(largest[row], Largest{});
      const f32 before = totals_[row].largest;
      factors_[row] = totals_[row].raise_to(risen - before > slack ? risen : before);
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      const i32 row = Own<keys>::row_of(i);
      scores.sums[i] = totals_[row].add(scores.sums[i] * unapplied[row]);
    }
  }

  // Brings the sums of values to the scale of the last weights.
  template <i32 channels>
  PYHIP_DEVICE void rescale(hopper::Accumulator<channels>& values) const {
    if (factors_[0] == 1 && factors_[1] == 1) return;
    PYHIP_UNROLL
    for (i32 i = 0; i < channels / 2; ++i) values.sums[i] *= factors_[Own<channels>::row_of(i)];
  }

  // Until now each lane has summed its own keys. The whole warp takes part.
  PYHIP_DEVICE Exponentials total(i32 row) const {
    return {totals_[row].largest, Piece::across_row(totals_[row].sum, Sum{})};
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
    const auto of_row = [&](i32 row) {
      return factors[row] *
             Largest{}(chains[Piece::value_at(row, 0)], chains[Piece::value_at(row, 1)]);
    };
    return {{of_row(0), of_row(1)}};
  }

  template <i32 keys, class Mask>
  PYHIP_DEVICE void scale_and_mask(hopper::Accumulator<keys>& scores, const Mask& mask,
                                   i32 lane_key) const {
    const decltype(mask.seen_by(0, 0)) seen[rows] = {mask.seen_by(tokens_[0], lane_key),
                                                     mask.seen_by(tokens_[1], lane_key)};
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      const i32 row = Own<keys>::row_of(i), key = Own<keys>::right(Own<keys>::column_of(i));
      scores.sums[i] = seen[row].holds(key) ? scores.sums[i] * scales_[row] : -infinity;
    }
  }

  Rows scales_ = {};
  i32 tokens_[rows] = {};
  Exponentials totals_[rows];
  f32 factors_[rows] = {};
};

}  // namespace pyhip_aot::device::attention
