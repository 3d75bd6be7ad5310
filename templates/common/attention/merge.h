// Joins the results of a split context, in a fixed order. A team takes a panel, 64 channels of one
// query. With many splits, `sharers` teams divide them, and the first then merges the others.
#pragma once

#include "common/attention/exponentials.h"
#include "common/attention/panel_tile.h"
#include "common/long_grid.h"
#include "common/units.h"

namespace pyhip_aot::device::attention {

// `partial_o` is [splits][queries][dv] and `partial_lse` [splits][queries]. An empty split has
// zeros and -inf.
template <class Config>
class Merge {
  static constexpr i32 team_size = panel_channels / Run::size, teams = Config::threads / team_size;

 public:
  struct Shared {
    Run sums[teams][team_size];
    Vector<f32, 2> totals[teams];
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const u32 panels = p.dv / panel_channels;
    const i32 team = thread_id() / team_size;
    const i32 member = thread_id() % team_size;
    const i32 share = team % p.sharers;
    const u32 panel = block_number() * (teams / p.sharers) + team / p.sharers;
    const u32 query = min<u32>(panel / panels, p.queries - 1);
    const u32 channel = panel % panels * panel_channels + member * Run::size;

    constexpr i32 batch = 4;  // loads in flight together
    Mixture own;
    for (i32 first = share; first < p.splits; first += batch * p.sharers) {
      Run parts[batch];
      f32 logs[batch];
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const i64 row = min(first + i * p.sharers, p.splits - 1) * i64{p.queries} + query;
        parts[i] = load_global<Run>(p.partial_o + row * p.dv + channel);
        logs[i] = load_global<f32>(p.partial_lse + row);
      }
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        if (first + i * p.sharers < p.splits) own.add(parts[i], {in_log2_units(logs[i]), 1});
      }
    }
    store_shared(&shared.sums[team][member], own.sums);
    if (member == 0) store_shared(&shared.totals[team], own.total);
    barrier();
    if (share != 0 || query != panel / panels) return;

    for (i32 other = team + 1; other < team + min(p.sharers, p.splits); ++other) {
      own.add(load_shared<Run>(&shared.sums[other][member]),
              load_shared<Exponentials>(&shared.totals[other]));
    }
    const i64 first =
        query / p.heads * p.o_row_stride + query % p.heads * p.o_head_stride + channel;
    const f32 factor = own.total.sum == 0 ? 0.0F : reciprocal(own.total.sum);
    with_half_type(p.dtype, [&]<class T>(T) {
      PYHIP_UNROLL
      for (i32 i = 0; i < Run::size; ++i) {
        store_global(static_cast<T*>(p.o) + first + i, from_f32<T>(own.sums[i] * factor));
      }
    });
    if (channel == 0 && p.lse != nullptr) store_global(p.lse + query, own.total.natural_log());
  }

 private:
  // Weighted values, on the scale of `total`.
  struct Mixture {
    Run sums = {};
    Exponentials total;

    PYHIP_DEVICE void add(const Run& other_sums, Exponentials other) {
      const f32 kept = total.raise_to(other.largest);
      const f32 weight = exp2(other.largest - total.largest);
      total.sum += weight * other.sum;
      PYHIP_UNROLL
      for (i32 i = 0; i < Run::size; ++i) sums[i] = sums[i] * kept + other_sums[i] * weight;
    }
  };
};

}  // namespace pyhip_aot::device::attention
