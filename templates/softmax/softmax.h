// softmax along each row.
#pragma once

#include "common/row_team.h"
#include "prelude/math.h"

namespace pyhip_aot::device::rows {

struct SoftmaxRow {
  template <class Config, class T, class Shared>
  static PYHIP_DEVICE void process(const typename Config::Arguments& p,
                                   const RowTeam<Config, T>& team, Shared& shared) {
    auto x = team.keep(team.row_of(p.x, p.ldx));

    f32 largest = lowest_f32;  // not -inf, which a row of -inf would turn into NaN
    team.for_each_value([&](f32 value) { largest = Largest{}(largest, value); }, x);
    largest = across_team(largest, Largest{}, p.team, shared.singles[0]);
    const auto exponential = [&](f32 value) { return exp2((value - largest) * log2_e); };

    f32 sum = 0;
    team.for_each_value([&](f32 value) { sum += exponential(value); }, x);
    sum = across_team(sum, Sum{}, p.team, shared.singles[1]);
    const f32 factor = sum == 0 ? 0.0F : reciprocal(sum);

    const auto share = [&](f32 value) { return exponential(value) * factor; };
    T* y = team.row_of(p.y, p.ldy);
    team.for_each(
        [&](u32 column, const auto& unit) { team.store(y + column, each(share, unit.values())); },
        x);
  }
};

template <class Config>
using Softmax = RowKernel<Config, SoftmaxRow>;

}  // namespace pyhip_aot::device::rows
