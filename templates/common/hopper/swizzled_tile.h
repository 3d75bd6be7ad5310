// Tiles in shared memory, laid out as TMA writes them and wgmma reads them.
#pragma once

#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

// Where TMA's swizzle for rows of 32, 64 or 128 bytes puts a 16-byte chunk. Eight rows of one
// column then cover all the banks.
template <i32 row_bytes>
PYHIP_DEVICE constexpr i32 swizzled_offset(i32 row, i32 chunk) {
  const i32 offset = row * row_bytes + chunk * chunk_bytes;
  return offset ^ (offset >> 3 & (row_bytes - chunk_bytes));
}

// The blocks of a cluster that need the same tile. Each fetches a slice of its rows for them all.
struct Sharers {
  i32 index;  // of this block among them
  u16 ranks;  // a bit each
};

// `rows` by `depth`, as panels 128 bytes wide. Its tensor map has a box of one panel's width by
// `rows / sharers`, and the 128-byte swizzle.
template <class T, i32 rows, i32 depth, i32 sharers = 1>
class alignas(1024) SwizzledTile {
 public:
  using Value = T;
  static constexpr i32 k_slices = depth / wgmma_depth<T>;

  template <class At = Corner>
  static PYHIP_DEVICE void prefetch(const TensorMap& map, At corner, Sharers among = {}) {
    PYHIP_UNROLL
    for (i32 panel = 0; panel < panels; ++panel) tma_prefetch(map, box(corner, panel, among));
  }

  template <class At = Corner>
  PYHIP_DEVICE void load(const TensorMap& map, At corner, MBarrier& landed, Sharers among = {}) {
    PYHIP_UNROLL
    for (i32 panel = 0; panel < panels; ++panel) {
      u8* to = &bytes_[panel][among.index * box_rows * row_bytes];
      if constexpr (sharers == 1) {
        tma_load(to, map, box(corner, panel, among), landed);
      } else {
        tma_multicast(to, map, box(corner, panel, among), landed, among.ranks);
      }
    }
  }

  // One instruction's depth of the rows from `first_row`, a multiple of 8.
  PYHIP_DEVICE SharedOperand operand(i32 first_row, i32 k_slice) const {
    const i32 byte = k_slice * wgmma_depth<T> * i32{sizeof(T)};
    return SharedOperand::at(&bytes_[0][first_row * row_bytes])
        .after(byte / row_bytes * rows * row_bytes + byte % row_bytes);
  }

  // The tile as its transpose: the columns from `first_column`, a multiple of a panel's width, over
  // one instruction's depth of rows.
  PYHIP_DEVICE TransposedOperand transposed_operand(i32 first_column, i32 row_slice) const {
    return TransposedOperand::at(bytes_[first_column / panel_depth], sizeof(bytes_[0]))
        .after(row_slice * wgmma_depth<T> * row_bytes);
  }

  PYHIP_DEVICE void* chunk_at(i32 row, i32 chunk) {
    constexpr i32 row_chunks = row_bytes / chunk_bytes;
    return &bytes_[chunk / row_chunks][swizzled_offset<row_bytes>(row, chunk % row_chunks)];
  }

 private:
  static constexpr i32 row_bytes = 128;
  static constexpr i32 panel_depth = row_bytes / sizeof(T);
  static constexpr i32 panels = depth / panel_depth;
  static constexpr i32 box_rows = rows / sharers;
  static_assert(depth % panel_depth == 0 && rows % (8 * sharers) == 0 && box_rows <= 256);

  template <class At>
  static PYHIP_DEVICE At box(At corner, i32 panel, Sharers among) {
    corner.row += among.index * box_rows;
    corner.column += panel * panel_depth;
    return corner;
  }

  u8 bytes_[panels][rows * row_bytes];
};

}  // namespace pyhip_aot::device::hopper
