// layer_norm. Moments about zero serve a row whose mean is small. Any other is measured again from
// that mean, so that a large one costs no accuracy.
#pragma once

#include "common/row_team.h"
#include "prelude/math.h"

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
            sums[0] += measure(value);
            sums[1] += measure(value) * measure(value);
          },
          x);
      sums = across_team(sums, [](auto a, auto b) { return each(Sum{}, a, b); }, p.team, slots);
      const f32 share = 1.0F / static_cast<f32>(p.cols);
      const f32 mean = sums[0] * share;
      return Moments{mean, sums[1] * share - mean * mean};
    };
    Moments moments = moments_of([](f32 value) { return value; }, shared.pairs[0]);
    f32 centre = 0;
    // Teams that share a block must all go the same way.
    if (p.team < Config::threads || !moments.has_small_mean()) {
      centre = moments.mean;
      moments = moments_of([&](f32 value) { return value - centre; }, shared.pairs[1]);
    }
    const f32 factor = rsqrt((moments.variance < 0 ? 0.0F : moments.variance) + p.eps);
    const f32 offset = -moments.mean * factor;

    const auto normalise = [&](f32 value, f32 weight, f32 bias) {
      return ((value - centre) * factor + offset) * weight + bias;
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
  struct Moments {
    f32 mean;
    f32 variance;

    // If so, the variance has lost at most a bit to cancellation.
    PYHIP_DEVICE bool has_small_mean() const {
      return mean * mean <= variance && variance < infinity;
    }
  };
};

template <class Config>
using LayerNorm = RowKernel<Config, LayerNormRow>;

}  // namespace pyhip_aot::device::rows
