// rms_norm, with the residual added on the way in.
#pragma once

#include "common/row_output.h"
#include "common/squares.h"

namespace pyhip_aot::device::rows {

struct RmsNormRow {
  template <class Config, class T, class Shared>
  static PYHIP_DEVICE void process(const typename Config::Arguments& p,
                                   const RowTeam<Config, T>& team, Shared& shared) {
    auto z = team.keep(team.row_of(p.x, p.ldx));
    auto weights = team.borrow(p.weight);
    if (p.adds_residual != 0) {
      T* sums = team.row_of(p.residual_out, p.ld_residual_out);
      auto residual = team.borrow(team.row_of(p.residual, p.ld_residual));
      team.for_each(
          [&](u32 column, auto& unit, const auto& other) {
            unit = unit.rounding(each(Sum{}, unit.values(), other.values()));
            unit.store(sums + column);
          },
          z, residual);
      z.row = sums;
    }

    Squares squares = squares_of([&](const auto& visit) { team.for_each_value(visit, z); });
    squares = across_team(squares, SumOfEach{}, p.team, shared.pairs[0]);
    const f32 factor = inverse_rms(squares, static_cast<f32>(p.cols), p.eps);
    const f32 offset = p.gemma != 0 ? 1.0F : -0.0F;
    const auto normalise = [&](f32 value, f32 weight) {
      return value * factor * (weight + offset);
    };
    const auto results = [&](const auto& unit, const auto& weight) {
      return each(normalise, unit.values(), weight.values());
    };
    if constexpr (Config::quantises != 0) {
      store_quantised(p, team, shared.singles[1], results, z, weights);
    } else {
      T* y = team.row_of(p.y, p.ldy);
      team.for_each(
          [&](u32 column, const auto&... units) { team.store(y + column, results(units...)); }, z,
          weights);
    }
  }
};

template <class Config>
using RmsNorm = RowKernel<Config, RmsNormRow>;

}  // namespace pyhip_aot::device::rows
