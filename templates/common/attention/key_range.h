// A run of one sequence's keys.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::attention {

// Keys `first` to `end` - 1. Tiles start at the multiples of their size.
struct KeyRange {
  i32 first;
  i32 end;

  PYHIP_DEVICE bool holds(i32 key) const { return key >= first && key < end; }
  PYHIP_DEVICE KeyRange from(i32 origin) const { return {first - origin, end - origin}; }
  PYHIP_DEVICE i32 nearest(i32 key) const { return min(max(key, first), end - 1); }
  PYHIP_DEVICE i32 origin(i32 tile_keys) const { return first & -tile_keys; }
  PYHIP_DEVICE i32 tiles(i32 tile_keys) const {
    return first < end ? cdiv(end - origin(tile_keys), tile_keys) : 0;
  }

  // Counted from its first tile.
  PYHIP_DEVICE KeyRange tiles_between(i32 first_tile, i32 end_tile, i32 tile_keys) const {
    return {max(first, origin(tile_keys) + first_tile * tile_keys),
            min(end, origin(tile_keys) + end_tile * tile_keys)};
  }

  // One of `parts` nearly equal runs of whole tiles. Some may be empty.
  PYHIP_DEVICE KeyRange part(i32 index, i32 parts, i32 tile_keys) const {
    const i32 each = tiles(tile_keys) / parts;
    const i32 longer = tiles(tile_keys) % parts;
    const auto start = [&](i32 i) { return i * each + min(i, longer); };
    return tiles_between(start(index), start(index + 1), tile_keys);
  }
};

}  // namespace pyhip_aot::device::attention
