// The online softmax of the two rows that a lane has in an Accumulator.
#pragma once

#include "common/attention/queries.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 lane_rows = hopper::Accumulator<8>::Own::rows;
using RowFactors = Vector<f32, lane_rows>;
using RowTotals = Vector<Exponentials, lane_rows>;

template <i32 channels>
PYHIP_DEVICE void rescale(hopper::Accumulator<channels>& values, const RowFactors& factors) {
  if (factors[0] == 1 && factors[1] == 1) return;
  PYHIP_UNROLL
  for (i32 i = 0; i < channels / 2; ++i)
    values.sums[i] *= factors[hopper::Accumulator<channels>::Own::row_of(i)];
}

// find_rows() gives BiasedRows.
template <class Weight, class Mask, class FindRows>
class WarpgroupSoftmax {
  template <i32 width>
  using Own = typename hopper::Accumulator<width>::Own;
  using Piece = Own<8>;  // every width has the same rows

  static constexpr i32 rows = lane_rows;
  using Rows = RowFactors;
  struct Nothing {
    PYHIP_DEVICE void operator()() const {}
  };

 public:
  PYHIP_DEVICE WarpgroupSoftmax(const Queries<Weight>& queries, const Mask& mask, u32 first_row,
                                const FindRows& find_rows)
      : mask_(mask),
        find_rows_(find_rows),
        first_row_(first_row),
        has_bias_(queries.bias.is_active()) {
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const Query query = queries.rows[first_row + Piece::down(row)];
      seen_[row] = mask.seen_by(query.token);
      scales_[row] = queries.log2_scale(query);
    }
  }

  // Turns a tile's products into weights, most often with one multiply-add for each. They are
  // scaled first for a bias, for a scale that is not positive, or if they are too large for the
  // product to cancel itself. on_factors() is called as soon as factors() are known.
  template <i32 keys, class OnFactors = Nothing>
  PYHIP_DEVICE void weigh(hopper::Accumulator<keys>& scores, i32 first_key,
                          const OnFactors& on_factors = {}) {
    const i32 lane_key = first_key + Piece::column();
    Rows unapplied = scales_;
    const auto apply_scales = [&] {
      update(scores, [&](f32 score, i32 row, i32 /*key*/) { return score * unapplied[row]; });
      unapplied = {{1, 1}};
    };
    if (has_bias_ || !(scales_[0] > 0 && scales_[1] > 0)) apply_scales();
    if (has_bias_) add_bias(scores, lane_key);
    if (!mask_.shows_all(first_key, keys)) hide(scores, lane_key);
    const Rows largest = largest_of(scores, unapplied);
    const auto is_wild = [](f32 score) { return abs(score) >= 1024 && score != -infinity; };
    if (is_wild(largest[0]) || is_wild(largest[1])) apply_scales();

    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row) {
      const f32 risen = Piece::across_row(largest[row], Largest{}) - lift;
      const f32 before = totals_[row].largest;
      factors_[row] = totals_[row].raise_to(risen - before > slack ? risen : before);
    }
    on_factors();
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      const i32 row = Own<keys>::row_of(i);
      scores.sums[i] = totals_[row].add(scores.sums[i] * unapplied[row]);
    }
  }

  // They bring the sums of values to the scale of the last weights.
  PYHIP_DEVICE const RowFactors& factors() const { return factors_; }

  // Until now each lane has summed its own keys. The whole warp takes part.
  PYHIP_DEVICE RowTotals totals() const {
    RowTotals all{};
    PYHIP_UNROLL
    for (i32 row = 0; row < rows; ++row)
      all[row] = {totals_[row].largest, Piece::across_row(totals_[row].sum, Sum{})};
    return all;
  }

 private:
  // A row's largest weight starts at 2^lift, and may reach 2^8 before the row's scale moves, so
  // after the first tile it seldom does. FP8 needs the lift to keep small weights.
  static constexpr f32 lift = sizeof(Weight) == 1 ? 6 : 0, slack = 8 - lift;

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

  // Sets each score to change(score, its row, its key counted from the lane's first).
  template <i32 keys, class Change>
  static PYHIP_DEVICE void update(hopper::Accumulator<keys>& scores, const Change& change) {
    PYHIP_UNROLL
    for (i32 i = 0; i < keys / 2; ++i) {
      const i32 key = Own<keys>::right(Own<keys>::column_of(i));
      scores.sums[i] = change(scores.sums[i], Own<keys>::row_of(i), key);
    }
  }

  template <i32 keys>
  PYHIP_DEVICE void add_bias(hopper::Accumulator<keys>& scores, i32 lane_key) const {
    const BiasedRows own = find_rows_();
    const auto query_of = [&](i32 row) { return own.rows[first_row_ + Piece::down(row)]; };
    apply<rows>(own.bias, query_of, lane_key, [&](const auto& change) { update(scores, change); });
  }

  // One instruction turns several bits into predicates, where a range would take two comparisons
  // for each key.
  struct KeyBits {
    u64 of_columns;

    // A lane has two neighbouring keys of each eight.
    static PYHIP_DEVICE constexpr i32 columns_before(i32 key) {
      return key / 8 * 2 + min(key % 8, 2);
    }
    PYHIP_DEVICE bool holds(i32 key) const { return (of_columns >> columns_before(key) & 1) != 0; }
  };

  template <i32 keys, class Seen>
  static PYHIP_DEVICE auto quick_to_test(const Seen& seen) {
    if constexpr (is_same<Seen, KeyRange>) {
      const auto before = [](i32 key) {
        return (u64{1} << KeyBits::columns_before(min(max(key, 0), keys))) - 1;
      };
      return KeyBits{before(seen.end) & ~before(seen.first)};
    } else {
      return seen;
    }
  }

  template <i32 keys>
  PYHIP_DEVICE void hide(hopper::Accumulator<keys>& scores, i32 lane_key) const {
    const auto of_row = [&](i32 row) { return quick_to_test<keys>(seen_[row].from(lane_key)); };
    const decltype(of_row(0)) seen[rows] = {of_row(0), of_row(1)};
    update(scores,
           [&](f32 score, i32 row, i32 key) { return seen[row].holds(key) ? score : -infinity; });
  }

  const Mask& mask_;
  FindRows find_rows_;
  u32 first_row_;
  bool has_bias_;
  Rows scales_ = {};
  typename Mask::Seen seen_[rows] = {};
  Exponentials totals_[rows];
  RowFactors factors_ = {};
};

}  // namespace pyhip_aot::device::attention
