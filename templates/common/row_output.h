// Stores a row of results: as they are, or as the codes and scales that `quantize` would make of
// them.
#pragma once

#include "common/byte_group.h"
#include "common/row_team.h"

namespace pyhip_aot::device {

// Slots hold f32, and these are the bits of magnitudes.
struct LargerBits {
  PYHIP_DEVICE f32 operator()(f32 a, f32 b) const {
    return bit_cast<f32>(max(bit_cast<u32>(a), bit_cast<u32>(b)));
  }
};

// largest_magnitude() of a unit's values. Magnitudes sort as their bits do, in any type.
template <class T, i32 width>
PYHIP_DEVICE f32 largest_in(const Unit<T, width>& unit) {
  if constexpr (sizeof(T) == 2 && width > 1) {
    u32 doubled = 0;
    PYHIP_UNROLL
    for (const u32 pair : unit.raw.items) doubled = max(doubled, max(pair * 2, pair << 17));
    return to_f32(T{static_cast<u16>(doubled >> 17)});
  } else {
    return bit_cast<f32>(largest_magnitude(unit.values()));
  }
}

// results(units...) gives the values for a unit of each part. A row's scale takes a pass of its
// own, which leaves them in the first part. A row that streams has to work them out again.
template <class Config, class T, class Slots, class Results, class First, class... Parts>
PYHIP_DEVICE void store_quantised(const typename Config::Arguments& p,
                                  const RowTeam<Config, T>& team, Slots& slots,
                                  const Results& results, First& first, Parts&... parts) {
  using Team = RowTeam<Config, T>;
  constexpr i32 block_values = 128, block_team = block_values / Team::width;
  const auto rounded = [&](const auto&... units) {
    return Unit<T, Team::width>::rounding(results(units...));
  };
  u8* codes = team.template row_of<u8>(p.y, p.ldy);
  const auto store = [&](u32 column, const ByteGroup& group, const typename Team::Values& values) {
    if constexpr (Team::width == 1) {
      store_global(codes + column, static_cast<u8>(group.encode(values)[0]));
    } else {
      store_global(codes + column, group.encode(values));
    }
  };
  f32* scales = p.scale + team.row() * p.scale_row_stride;

  const auto store_scale = [&](u32 column, const ByteGroup& group) {
    store_global(scales + column / block_values * p.scale_block_stride, group.scale());
  };

  if (p.scaling == symbol("block")) {
    const auto largest_in_block = [&](u32 column, const auto& unit) {
      const f32 own = team.holds(column) ? largest_in(unit) : 0.0F;
      if constexpr (block_team <= wave_size) return across_lanes<1, block_team>(own, LargerBits{});
      const f32 largest = across_team(own, LargerBits{}, block_team, slots);
      barrier();
      return largest;
    };
    if constexpr (Config::streams != 0) {
      const auto visit = [&](u32 column, const auto&... units) {
        const auto unit = rounded(units...);
        const auto group = ByteGroup::fitting(p, bit_cast<u32>(largest_in_block(column, unit)));
        if (!team.holds(column)) return;
        if (column % block_values == 0) store_scale(column, group);
        store(column, group, unit.values());
      };
      return team.template for_each<true>(visit, first, parts...);
    } else {
      // A scale costs more than a unit's codes, so a block's i-th lane works out that of the i-th
      // units.
      const u32 own_turn = team.member() % block_team;
      u32 turn = 0, own_column = ~0U;
      f32 largest = 0;
      const auto measure = [&](u32 column, auto& unit, const auto&... others) {
        unit = rounded(unit, others...);
        const f32 of_block = largest_in_block(column, unit);
        largest = turn == own_turn ? of_block : largest;
        own_column = turn++ == own_turn ? column / block_values * block_values : own_column;
      };
      team.template for_each<true>(measure, first, parts...);
      const auto own = ByteGroup::fitting(p, bit_cast<u32>(largest));
      if (team.holds(own_column)) store_scale(own_column, own);
      i32 lane = lane_id() & -block_team;
      const auto encode = [&](u32 column, const auto& unit) {
        const ByteGroup group = own.of_lane(lane++);
        if (team.holds(column)) store(column, group, unit.values());
      };
      return team.template for_each<true>(encode, first);
    }
  }

  const bool is_static = p.scaling == symbol("static");
  f32 largest = 0;
  const auto measure = [&](u32 /*column*/, auto& unit, const auto&... others) {
    unit = rounded(unit, others...);
    largest = LargerBits{}(largest, largest_in(unit));
  };
  if (Config::streams == 0 || !is_static) team.for_each(measure, first, parts...);
  const ByteGroup group =
      is_static
          ? ByteGroup(p.format, load_global<f32>(p.static_scale))
          : ByteGroup::fitting(p, bit_cast<u32>(across_team(largest, LargerBits{}, p.team, slots)));
  if (team.member() == 0 && team.holds(0) && (!is_static || team.row() == 0))
    store_global(scales, group.scale());
  if constexpr (Config::streams == 0) {
    team.for_each([&](u32 column, const auto& unit) { store(column, group, unit.values()); },
                  first);
  } else {
    team.for_each(
        [&](u32 column, const auto&... units) { store(column, group, rounded(units...).values()); },
        first, parts...);
  }
}

}  // namespace pyhip_aot::device
