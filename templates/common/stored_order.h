// The orders in which a matrix's elements may be stored. In each, an element's offset is a part for
// its row plus a part for its column, and the parts add up across the corner of a tile whose sides
// are powers of two or, along a row, multiples of eight. So a layout can be left to run time at no
// cost to a main loop.
#pragma once

#include "prelude/layout/layout.h"
#include "prelude/prelude.h"

namespace pyhip_aot::device {

enum class StoredOrder : u8 {
  strided,
  shuffled_weights,
  shuffled_scales,
  scales_128x4,
};

// The others are made of tiles, which follow each other along a band of rows. A tile has a layout
// for each axis. That of its columns is also kept as bit fields, which code can choose among with
// no branch.
struct StoredTile {
  Layout down;
  u32 rows;
  u32 values;
  u32 column_bits;
  u32 low_mask;   // the columns of the first leaf...
  u32 low_shift;  // ...move up so far
  u32 high_mask;  // and those of a second move down one bit

  PYHIP_HOST_DEVICE constexpr StoredTile(const Layout& of_row, const Layout& of_column)
      : down(of_row),
        rows(of_row.size()),
        values(rows * of_column.size()),
        column_bits(log2_of(of_column.size())),
        low_mask(of_column.shape.items[0] - 1),
        low_shift(log2_of(of_column.stride.items[0])),
        high_mask(of_column.size() - of_column.shape.items[0]) {
    const bool fits =
        of_column.leaves() == 1 ||
        (of_column.leaves() == 2 && 2 * of_column.stride.items[1] == of_column.shape.items[0]);
    if (!fits) layout_error("a stored tile's columns do not fit its bit fields");
  }
};

template <i32 cell>
inline constexpr StoredTile shuffled_weight_tile({16, cell}, {cell, 1});
inline constexpr StoredTile shuffled_scale_tile({{16, 2}, {4, 1}}, {{4, 2}, {64, 2}});
inline constexpr StoredTile scale_tile_128x4({{32, 4}, {16, 4}}, {4, 1});

PYHIP_DEVICE StoredOrder weight_layout(i32 name) {
  return name == symbol("shuffled") ? StoredOrder::shuffled_weights : StoredOrder::strided;
}

PYHIP_DEVICE StoredOrder scale_order(i32 name) {
  if (name == symbol("shuffled")) return StoredOrder::shuffled_scales;
  return name == symbol("128x4") ? StoredOrder::scales_128x4 : StoredOrder::strided;
}

// `stride` is the length of a row, padding included.
template <class T, class Index>
PYHIP_DEVICE Index row_offset(StoredOrder layout, u32 row, Index stride) {
  constexpr i32 cell = chunk_bytes / sizeof(T);
  u32 tile_rows = 1;
  u32 inside = 0;
  if (layout == StoredOrder::shuffled_weights) {
    tile_rows = shuffled_weight_tile<cell>.rows;
    inside = offset_at<shuffled_weight_tile<cell>.down, true>(row);
  } else if (layout == StoredOrder::shuffled_scales) {
    tile_rows = shuffled_scale_tile.rows;
    inside = offset_at<shuffled_scale_tile.down, true>(row);
  } else if (layout == StoredOrder::scales_128x4) {
    tile_rows = scale_tile_128x4.rows;
    inside = offset_at<scale_tile_128x4.down, true>(row);
  }
  return (row & (0 - tile_rows)) * stride + inside;
}

// From column `first` to `count` further on. Only constants depend on the layout, so a loop that
// calls this gets no branch.
template <class T, class Index>
PYHIP_DEVICE Index column_offset(StoredOrder layout, u32 first, u32 count, Index stride) {
  constexpr StoredTile weights = shuffled_weight_tile<chunk_bytes / sizeof(T)>;
  constexpr StoredTile scales = shuffled_scale_tile, other = scale_tile_128x4;
  const bool has_weights = layout == StoredOrder::shuffled_weights;
  const bool has_scales = layout == StoredOrder::shuffled_scales;
  const bool is_strided = layout == StoredOrder::strided;
  const u32 tile_shift = is_strided    ? 0
                         : has_weights ? weights.column_bits
                         : has_scales  ? scales.column_bits
                                       : other.column_bits;
  const Index tile_stride = is_strided    ? stride
                            : has_weights ? weights.values
                            : has_scales  ? scales.values
                                          : other.values;
  static_assert(scales.low_mask == other.low_mask &&
                (weights.low_shift | weights.high_mask | other.low_shift | other.high_mask) == 0);
  const u32 low_mask = is_strided ? 0 : has_weights ? weights.low_mask : scales.low_mask;
  constexpr u32 low_shift = scales.low_shift, high_mask = scales.high_mask;
  const auto inside = [&](u32 column) {
    return static_cast<i32>((column & low_mask) << (has_scales ? low_shift : 0) |
                            (column & (has_scales ? high_mask : 0)) >> 1);
  };
  const u32 tiles = ((first + count) >> tile_shift) - (first >> tile_shift);
  return tiles * tile_stride + (inside(first + count) - inside(first));
}

}  // namespace pyhip_aot::device
