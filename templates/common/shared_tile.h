// Tiles in shared memory. The swizzles that keep an atom's reads off each other's banks live here.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// Among the threads that fill a tile, which are a whole block or one of its waves.
template <u32 threads>
PYHIP_DEVICE i32 filler() {
  return threads == wave_size ? lane_id() : thread_id();
}

template <class Cell>
struct SlotFor;

template <>
struct SlotFor<Chunk> {
  using Type = Chunk;

  template <u32 columns>
  static PYHIP_DEVICE u32 swizzle(u32 row) {
    return chunk_swizzle<columns>(row);
  }
};

// A byte takes a word, because that is where a copy to LDS puts it. Half a wave reads 16 rows at
// two neighbouring columns or 32 rows at one, from 32 banks.
template <>
struct SlotFor<u8> {
  using Type = u32;

  template <u32 columns>
  static PYHIP_DEVICE u32 swizzle(u32 row) {
    constexpr u32 period = min(columns & (0 - columns), 32U);
    return (row % 16 / (32 / period) * 2 + row / 16 % 2) % period;
  }
};

// Four bytes that move as one.
template <>
struct SlotFor<u32> {
  using Type = u32;

  template <u32 columns>
  static PYHIP_DEVICE u32 swizzle(u32 /*row*/) {
    return 0;
  }
};

// One scale a row.
template <>
struct SlotFor<f32> {
  using Type = f32;

  template <u32 columns>
  static PYHIP_DEVICE u32 swizzle(u32 /*row*/) {
    static_assert(columns == 1);
    return 0;
  }
};

// rows x columns cells. The slots are padded to whole rounds of the block's threads, so that every
// wave issues the same number of copies.
template <class CellType, u32 tile_rows, u32 tile_columns, u32 threads>
struct SharedTile {
  using Cell = CellType;
  using Slot = typename SlotFor<Cell>::Type;
  static constexpr u32 rows = tile_rows, columns = tile_columns;
  static constexpr i32 rounds = cdiv(rows * columns, threads);

  Slot slots[rounds * threads];

  static PYHIP_DEVICE u32 slot_of(Place place) {
    return place.row * columns + (place.column ^ swizzle(place.row));
  }

  static PYHIP_DEVICE Place place_of(u32 slot) {
    const u32 row = slot / columns;
    return {row, slot % columns ^ swizzle(row)};
  }

  PYHIP_DEVICE Cell read(Place place) const { return load_shared<Cell>(&slots[slot_of(place)]); }

 private:
  static PYHIP_DEVICE u32 swizzle(u32 row) { return SlotFor<Cell>::template swizzle<columns>(row); }
};

}  // namespace pyhip_aot::device
