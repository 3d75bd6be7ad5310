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

// From column `first` to `count` further on. Only constants depend on the layout, so a loop that
// calls this gets no branch.
template <class T, class Index>
PYHIP_DEVICE Index column_offset(Layout layout, u32 first, u32 count, Index stride) {
  constexpr u32 cell = chunk_bytes / sizeof(T);
  const bool has_weights = layout == Layout::shuffled_weights;
  const bool has_scales = layout == Layout::shuffled_scales;
  const bool is_strided = layout == Layout::strided;
  const u32 tile_shift = is_strided ? 0 : has_weights ? 4 - sizeof(T) / 2 : has_scales ? 3 : 2;
  const Index tile_stride = is_strided ? stride : has_weights ? 16 * cell : has_scales ? 256 : 512;
  const u32 low_mask = is_strided ? 0 : has_weights ? cell - 1 : 3;
  const auto inside = [&](u32 column) {
    return static_cast<i32>((column & low_mask) << (has_scales ? 6 : 0) |
                            (column & (has_scales ? 4 : 0)) >> 1);
  };
  const u32 tiles = ((first + count) >> tile_shift) - (first >> tile_shift);
  return tiles * tile_stride + (inside(first + count) - inside(first));
}

}  // namespace pyhip_aot::device
