// layer_norm. Moments about zero serve a row whose mean is small. Any other is measured again from
// that mean, so that a large one costs no accuracy, and shrunken if its squares overflow.
#pragma once

#include "common/row_team.h"
#include "common/squares.h"

namespace pyhip_aot::device::rows {

struct LayerNormRow {
  template <class Config, class T, class Shared>
  static PYHIP_DEVICE void process(const typename Config::Arguments& p,
                                   const RowTeam<Config, T>& team, Shared& shared) {
    auto x = team.keep(team.row_of(p.x, p.ldx));
    auto weights = team.borrow(p.weight);
    const bool has_bias = p.bias != nullptr;
    auto biases = team.borrow_late(has_bias ? p.bias : p.weight);

    const auto moments_of = [&](const auto& measure, auto& slots) {
      Vector<f32, 2> sums{};
      team.for_each_value(
          [&](f32 value) {
            sums[0] += measure(value) * headroom;
            sums[1] += measure(value) * measure(value);
          },
          x);
      sums = across_team(sums, SumOfEach{}, p.team, slots);
      const f32 share = 1.0F / static_cast<f32>(p.cols);
      const f32 mean = sums[0] * share * (1 / headroom);
      return Moments{mean, sums[1] * share - mean * mean};
    };
    Moments moments = moments_of([](f32 value) { return value; }, shared.pairs[0]);
    const bool overflows = !(abs(moments.variance) < infinity);
    const f32 unit = overflows ? shrink : 1;
    f32 centre = 0;
    // Teams that share a block must all go the same way.
    if (p.team < Config::threads || !moments.has_small_mean()) {
      centre = moments.mean * unit;
      moments = moments_of([&](f32 value) { return value * unit - centre; }, shared.pairs[1]);
    }
    const f32 factor = moments.inverse_deviation(overflows ? least_normal : p.eps);
    const f32 offset = -moments.mean * factor;

    const auto normalise = [&](f32 value, f32 weight, f32 bias) {
      return ((value * unit - centre) * factor + offset) * weight + bias;
    };
    T* y = team.row_of(p.y, p.ldy);
    team.for_each(
        [&](u32 column, const auto& unit, const auto& weight, auto bias) {
          if (!has_bias) bias = {};
          team.store(y + column, each(normalise, unit.values(), weight.values(), bias.values()));
        },
        x, weights, biases);
  }

 private:
  static constexpr f32 headroom = 0x1p-32F;  // so that no sum of values overflows
  static constexpr f32 least_normal = 0x1p-126F;

  struct Moments {
    f32 mean;
    f32 variance;

    // If so, the variance has lost at most a bit to cancellation.
    PYHIP_DEVICE bool has_small_mean() const {
      return mean * mean <= variance && variance < infinity;
    }

    // A large constant row leaves only the error of its first mean, which eps must not magnify.
    PYHIP_DEVICE f32 inverse_deviation(f32 eps) const {
      if (variance <= 0) return mean * mean > eps ? 0 : rsqrt(eps);
      return rsqrt(variance + eps);
    }
  };
};

template <class Config>
using LayerNorm = RowKernel<Config, LayerNormRow>;

}  // namespace pyhip_aot::device::rows
