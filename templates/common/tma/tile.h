// Tiles in shared memory, laid out as TMA writes them.
#pragma once

#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

// Of a 16-byte chunk, in a box with rows of that length.
template <i32 row_bytes>
PYHIP_DEVICE constexpr i32 swizzled_offset(i32 row, i32 chunk) {
  constexpr Swizzle swizzle = box_swizzle(row_bytes);
  return swizzle(row * row_bytes + chunk * chunk_bytes);
}

// The blocks of a cluster that need the same tile. Each fetches a slice of its rows for them all.
struct Sharers {
  i32 index;  // of this block among them
  u16 ranks;  // a bit each
};

// `rows` by `depth`, as panels 128 bytes wide. Its tensor map has a box of one panel's width by
// `rows / sharers`, and the 128-byte swizzle.
template <class T, i32 rows, i32 depth, i32 sharers = 1>
class alignas(1024) TmaTile {
 public:
  using Value = T;
  static constexpr i32 sharer_count = sharers;

  // A tensor of fewer rows has a box of just those, since TMA is slow to fill what lies outside.
  // Gives the bytes that a load then brings.
  PYHIP_DEVICE i32 expect(i32 tensor_rows) {
    const i32 loaded = (sharers == 1 ? min(tensor_rows, rows) : rows) * row_bytes;
    PYHIP_UNROLL
    for (auto& panel : bytes_) leave_undefined(panel + loaded, rows * row_bytes - loaded);
    return panels * loaded;
  }

  // Where a block's box of one panel starts, for a tile at `corner`.
  template <class At>
  static PYHIP_DEVICE At box(At corner, i32 panel, Sharers among) {
    corner.row += among.index * box_rows;
    corner.column += panel * panel_depth;
    return corner;
  }

  template <class BoxOf>
  static PYHIP_DEVICE void prefetch_boxes(const TensorMap& map, const BoxOf& box_of) {
    PYHIP_UNROLL
    for (i32 panel = 0; panel < panels; ++panel) tma_prefetch(map, box_of(panel));
  }

  template <class BoxOf>
  PYHIP_DEVICE void load_boxes(const TensorMap& map, const BoxOf& box_of, MBarrier& landed,
                               Sharers among) {
    PYHIP_UNROLL
    for (i32 panel = 0; panel < panels; ++panel) {
      u8* to = &bytes_[panel][among.index * box_rows * row_bytes];
      if constexpr (sharers == 1) {
        tma_load(to, map, box_of(panel), landed);
      } else {
        tma_multicast(to, map, box_of(panel), landed, among.ranks);
      }
    }
  }

  template <class At = Corner>
  static PYHIP_DEVICE void prefetch(const TensorMap& map, At corner, Sharers among = {}) {
    prefetch_boxes(map, [&](i32 panel) { return box(corner, panel, among); });
  }

  template <class At = Corner>
  PYHIP_DEVICE void load(const TensorMap& map, At corner, MBarrier& landed, Sharers among = {}) {
    load_boxes(map, [&](i32 panel) { return box(corner, panel, among); }, landed, among);
  }

  PYHIP_DEVICE const void* chunk_at(i32 row, i32 chunk) const {
    constexpr i32 row_chunks = row_bytes / chunk_bytes;
    return &bytes_[chunk / row_chunks][swizzled_offset<row_bytes>(row, chunk % row_chunks)];
  }
  PYHIP_DEVICE void* chunk_at(i32 row, i32 chunk) {
    return const_cast<void*>(static_cast<const TmaTile&>(*this).chunk_at(row, chunk));
  }

 protected:
  static constexpr i32 row_bytes = 128;
  static constexpr i32 panel_depth = row_bytes / sizeof(T);
  static constexpr i32 panels = depth / panel_depth;
  static constexpr i32 box_rows = rows / sharers;
  static_assert(depth % panel_depth == 0 && rows % (8 * sharers) == 0 && box_rows <= 256);

  u8 bytes_[panels][rows * row_bytes];
};

}  // namespace pyhip_aot::device::hopper
