// The orders in which a matrix's elements may be stored. In each, an element's offset is a part for
// its row plus a part for its column, and the parts add up across the corner of a tile whose sides
// are powers of two or, along a row, multiples of eight. So a layout can be left to run time at no
// cost to a main loop.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

enum class Layout : u8 {
  strided,
  shuffled_weights,  // tiles of 16 rows by 16 bytes
  shuffled_scales,   // tiles of 32 rows by 8 columns
  scales_128x4,
};

PYHIP_DEVICE Layout weight_layout(i32 name) {
  return name == symbol("shuffled") ? Layout::shuffled_weights : Layout::strided;
}

// `stride` is the length of a row, padding included.
template <class T, class Index>
PYHIP_DEVICE Index row_offset(Layout layout, u32 row, Index stride) {
  constexpr u32 cell = chunk_bytes / sizeof(T);
  u32 tile_rows = 1;
  u32 inside = 0;
  if (layout == Layout::shuffled_weights) {
    tile_rows = 16;
    inside = row % 16 * cell;
  } else if (layout == Layout::shuffled_scales) {
    tile_rows = 32;
    inside = row % 16 * 4 + row / 16 % 2;
  } else if (layout == Layout::scales_128x4) {
    tile_rows = 128;
    inside = row % 32 * 16 + row / 32 % 4 * 4;
  }
  return (row & (0 - tile_rows)) * stride + inside;
}

template <class T, class Index>
PYHIP_DEVICE Index column_offset(Layout layout, u32 column, Index stride) {
  constexpr u32 cell = chunk_bytes / sizeof(T);
  if (layout == Layout::shuffled_weights) return Index{column / cell} * 16 * cell + column % cell;
  if (layout == Layout::shuffled_scales) {
    return Index{column / 8} * 256 + column % 4 * 64 + column / 4 % 2 * 2;
  }
  if (layout == Layout::scales_128x4) return Index{column / 4} * 512 + column % 4;
  return column * stride;
}

}  // namespace pyhip_aot::device
