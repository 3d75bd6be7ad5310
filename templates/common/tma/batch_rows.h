// An operand in one member of a batch, which is plain or, for weights, shuffled.
#pragma once

#include "common/tma/loading.h"

namespace pyhip_aot::device::hopper {

// As OperandRows, with a tensor map of three axes: the members, the rows and k. For shuffled
// weights they are the chunks of k, the bands of 16 rows of all members, and a band's 256 bytes.
struct BatchRows {
  static constexpr i32 band_rows = 16;

  const TensorMap& map;
  i32 first;
  Sharers among;
  i32 member;
  i32 tensor_rows;
  bool is_shuffled;

  static PYHIP_DEVICE BatchRows of_weights(const TensorMap& map, TileOfC tile, Sharers among, i32 n,
                                           bool is_shuffled) {
    const i32 first =
        is_shuffled ? tile.member * (n / band_rows) + tile.column / band_rows : tile.column;
    return {map, first, among, tile.member, many_rows, is_shuffled};
  }

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    Tile::prefetch_boxes(map, [&](i32 panel) { return box<Tile>(column, panel); });
  }

  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return tile.expect(tensor_rows);
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, MBarrier& landed) const {
    tile.load_boxes(map, [&](i32 panel) { return box<Tile>(column, panel); }, landed, among);
  }

  // Sharers of shuffled weights divide a panel's chunks, not its rows.
  template <class Tile>
  PYHIP_DEVICE DeepCorner<1> box(i32 column, i32 panel) const {
    constexpr u32 panel_chunks = 8, chunk_values = chunk_bytes / sizeof(typename Tile::Value);
    const u32 chunk = column / chunk_values + panel * panel_chunks +
                      among.index * (panel_chunks / Tile::sharer_count);
    if (is_shuffled) return {first, 0, {static_cast<i32>(chunk)}};
    return Tile::box(DeepCorner<1>{first, column, {member}}, panel, among);
  }
};

}  // namespace pyhip_aot::device::hopper
