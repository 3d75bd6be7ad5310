// Joins the parts of split tiles, in a fixed order. Each slot has `p.slot_blocks` blocks, and those
// of a tile's parts share out its results, so none has more to read than about one slot holds.
#pragma once

#include "common/attention/parts.h"
#include "common/long_grid.h"
#include "common/team.h"
#include "common/units.h"

namespace pyhip_aot::device::attention {

// A part that saw no key has zeros and -inf.
template <class Config>
class Merge {
  using Arguments = typename Config::Arguments;
  static constexpr i32 unit = 2 * Run::size;  // channels
  using Unit = Vector<Run, 2>;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const u32 slot = block_number() / p.slot_blocks;
    if (slot >= static_cast<u32>(p.slots)) return;
    const Label label = Label::read(p.labels, slot);
    if (label.parts == 0) return;
    // A team of neighbouring lanes takes one unit, and each lane a few of the parts.
    i32 team = 1;
    while (team < 32 && 4 * team <= label.parts) team *= 2;
    const u32 teams = Config::threads / team;
    const u32 row_units = p.dv / unit;
    const u32 units = label.rows * row_units;
    const u32 block = label.part * p.slot_blocks + block_number() % p.slot_blocks;
    for (u32 first = block * teams; first < units; first += label.parts * p.slot_blocks * teams) {
      const u32 own = first + thread_id() / team;
      const u32 row = min(own, units - 1) / row_units;
      const u32 channel = own % row_units * unit;
      const Mixture all = gather(p, label, row, channel, team).across(team);
      if (own < units && thread_id() % team == 0) store(p, label, row, channel, all);
    }
  }

 private:
  // Weighted values, on the scale of `total`.
  struct Mixture {
    Vector<f32, unit> sums = {};
    Exponentials total;

    PYHIP_DEVICE void add(const Unit& values, f32 log) {
      const f32 kept = total.raise_to(log);
      const f32 weight = total.add(log);
      PYHIP_UNROLL
      for (i32 i = 0; i < unit; ++i) sums[i] = sums[i] * kept + values[i / 4][i % 4] * weight;
    }

    PYHIP_DEVICE Mixture across(i32 team) {
      const f32 kept = total.raise_to(across_small_team(total.largest, Largest{}, team));
      const auto sum = [](const auto& a, const auto& b) { return each(Sum{}, a, b); };
      return {across_small_team(each([&](f32 x) { return x * kept; }, sums), sum, team),
              {total.largest, across_small_team(total.sum, Sum{}, team)}};
    }
  };

  static PYHIP_DEVICE Mixture gather(const Arguments& p, const Label& label, u32 row, u32 channel,
                                     i32 team) {
    constexpr i32 batch = 4;  // loads in flight together
    Mixture own;
    for (i32 first = thread_id() % team; first < label.parts; first += batch * team) {
      Unit values[batch] = {};
      f32 logs[batch];
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const i32 part = first + i * team;
        logs[i] = -infinity;
        if (part >= label.parts) continue;
        const i64 slot =
            part == 0 ? label.first_slot : label.second_slot + (part - 1) * label.slot_step;
        const f32* at = p.partial_o + (slot * p.slot_rows + row) * p.dv + channel;
        values[i] = {{load_global<Run>(at), load_global<Run>(at + Run::size)}};
        logs[i] = load_global<f32>(p.partial_lse + slot * p.slot_rows + row);
      }
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) own.add(values[i], in_log2_units(logs[i]));
    }
    return own;
  }

  static PYHIP_DEVICE void store(const Arguments& p, const Label& label, u32 row, u32 channel,
                                 const Mixture& all) {
    const i64 token = (label.first_row + row) / label.heads;
    const i64 head = label.first_head + (label.first_row + row) % label.heads;
    const f32 factor = all.total.sum == 0 ? 0.0F : reciprocal(all.total.sum);
    const auto values = each([&](f32 x) { return x * factor; }, all.sums);
    with_half_type(p.dtype, [&]<class T>(T) {
      T* first = static_cast<T*>(p.o) + token * p.o_row_stride + head * p.o_head_stride + channel;
      store_chunk(first, to_chunk<T>(values.items), p.is_aligned != 0);
    });
    if (channel == 0 && p.lse != nullptr)
      store_global(p.lse + token * p.heads + head, all.total.natural_log());
  }
};

}  // namespace pyhip_aot::device::attention
