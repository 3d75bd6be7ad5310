// softmax along each row.
#pragma once

#include "common/row_team.h"
#include "prelude/math.h"

namespace pyhip_aot::device::rows {

// Of some values: the largest, and the sum of e^(value - largest).
struct alignas(8) Spread {
  f32 largest;
  f32 sum;

  PYHIP_DEVICE f32 exponential(f32 value) const { return exp2((value - largest) * log2_e); }

  // for_each(visit) calls visit(value, times that it counts) for each of the thread's.
  template <class Shared, class ForEach>
  static PYHIP_DEVICE Spread of(i32 team, Shared& shared, const ForEach& for_each) {
    Spread spread{lowest_f32, 0};  // not -inf, which a row of -inf would turn into NaN
    for_each([&](f32 value, f32 /*times*/) { spread.largest = Largest{}(spread.largest, value); });
    spread.largest = across_team(spread.largest, Largest{}, team, shared.singles[0]);
    for_each([&](f32 value, f32 times) { spread.sum += times * spread.exponential(value); });
    spread.sum = across_team(spread.sum, Sum{}, team, shared.singles[1]);
    return spread;
  }

  template <class Team, class Part, class Shared>
  static PYHIP_DEVICE Spread of_row(const Team& team, i32 threads, Part& x, Shared& shared) {
    return of(threads, shared, [&](const auto& visit) {
      team.for_each_value([&](f32 value) { visit(value, 1.0F); }, x);
    });
  }

  template <class Team, class Part, class T>
  PYHIP_DEVICE void store_shares(const Team& team, Part& x, T* y) const {
    const f32 factor = sum == 0 ? 0.0F : reciprocal(sum);
    const auto share = [&](f32 value) { return exponential(value) * factor; };
    team.for_each(
        [&](u32 column, const auto& unit) { team.store(y + column, each(share, unit.values())); },
        x);
  }
};

struct SoftmaxRow {
  template <class Config, class T, class Shared>
  static PYHIP_DEVICE void process(const typename Config::Arguments& p,
                                   const RowTeam<Config, T>& team, Shared& shared) {
    auto x = team.keep(team.row_of(p.x, p.ldx));
    Spread::of_row(team, p.team, x, shared).store_shares(team, x, team.row_of(p.y, p.ldy));
  }
};

template <class Config>
using Softmax = RowKernel<Config, SoftmaxRow>;

}  // namespace pyhip_aot::device::rows
