// layer_norm. The second pass measures from the first one's mean, and corrects it, so that a large
// mean costs no accuracy.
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
    auto biases = team.borrow(has_bias ? p.bias : p.weight);
    const auto count = static_cast<f32>(p.cols);

    f32 sum = 0;
    team.for_each_value([&](f32 value) { sum += value; }, x);
    const f32 centre = across_team(sum, Sum{}, p.team, shared.singles[0]) / count;

    Vector<f32, 2> moments{};
    team.for_each_value(
        [&](f32 value) {
          moments[0] += value - centre;
          moments[1] += (value - centre) * (value - centre);
        },
        x);
    const auto add_both = [](auto a, auto b) { return each(Sum{}, a, b); };
    moments = across_team(moments, add_both, p.team, shared.pairs);
    const f32 correction = moments[0] / count;
    const f32 variance = moments[1] / count - correction * correction;
    const f32 factor = rsqrt((variance < 0 ? 0.0F : variance) + p.eps);

    const auto normalise = [&](f32 value, f32 weight, f32 bias) {
      return (value - centre - correction) * factor * weight + (has_bias ? bias : 0.0F);
    };
    T* y = team.row_of(p.y, p.ldy);
    team.for_each(
        [&](u32 column, const auto& unit, const auto& weight, const auto& bias) {
          team.store(y + column, each(normalise, unit.values(), weight.values(), bias.values()));
        },
        x, weights, biases);
  }
};

template <class Config>
using LayerNorm = RowKernel<Config, LayerNormRow>;

}  // namespace pyhip_aot::device::rows
