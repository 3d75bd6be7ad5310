// Stores accumulators through shared memory with TMA. A warp keeps a finished tile rounded in
// registers, and sends it a box at a time while the next tile multiplies. Each warp has buffers
// of its own, so warps never wait for each other.
#pragma once

#include "common/tma/tile.h"
#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

PYHIP_DEVICE constexpr i32 box_columns_for(i32 width) {
  return width % 64 == 0 ? 64 : width > 16 ? 32 : 16;
}

// For a whole warp. The tensor map has a box of `box_columns` by 16 rows, and a swizzle as wide as
// the box.
template <i32 width, i32 in_flight = 2, class At = Corner>
class TmaEpilogue {
  static constexpr i32 box_columns = box_columns_for(width);
  static constexpr i32 boxes = cdiv(width, box_columns);
  static constexpr i32 row_bytes = 2 * box_columns;
  using Address = MatrixAddress<16>;
  static_assert(width % 16 == 0);

 public:
  struct alignas(1024) Buffers {
    u8 bytes[in_flight][16 * row_bytes];
  };

  PYHIP_DEVICE TmaEpilogue(Buffers& buffers, const TensorMap& map) : buffers_(buffers), map_(map) {}

  // Follows store_rest(). `corner` is that of the warp's 16 rows. The accumulator is free
  // afterwards.
  template <class T, class Sums>
  PYHIP_DEVICE void take(const Sums& accumulator, At corner) {
    static_assert(Sums::fragment.layout == four_matrices().repeated(width / 16).layout,
                  "the sums must lie as store_matrices() takes them");
    PYHIP_UNROLL
    for (i32 i = 0; i < width / 4; ++i) {
      rounded_[i / 4][i % 4] = pack_pair<T>(accumulator.sums[2 * i], accumulator.sums[2 * i + 1]);
    }
    corner_ = corner;
    next_box_ = 0;
  }

  // Stores one box, if any is left.
  PYHIP_DEVICE void advance() {
    if (next_box_ == boxes) return;
    PYHIP_UNROLL
    for (i32 box = 0; box < boxes; ++box) {
      if (box == next_box_) store(box);  // registers need a constant index
    }
    ++next_box_;
  }

  // Shared memory must outlive the stores that read it.
  PYHIP_DEVICE void finish() {
    store_rest();
    if (elect_one()) wait_for_store_reads<0>();
  }

  PYHIP_DEVICE void store_rest() {
    PYHIP_UNROLL
    for (i32 box = 0; box < boxes; ++box) {
      if (box >= next_box_) store(box);
    }
    drop_rest();
  }

  PYHIP_DEVICE void drop_rest() { next_box_ = boxes; }

 private:
  PYHIP_DEVICE void store(i32 box) {
    u8* buffer = buffers_.bytes[stores_++ % in_flight];
    if (elect_one()) wait_for_store_reads<in_flight - 1>();
    sync_warp();
    PYHIP_UNROLL
    for (i32 i = 0; i < box_columns / 16; ++i) {
      store_matrices(buffer + swizzled_offset<row_bytes>(Address::row(), 2 * i + Address::column()),
                     rounded_[first_column(box) / 16 + i]);
    }
    publish_shared_writes();
    sync_warp();
    if (elect_one()) tma_store(map_, corner_of(box), buffer);
  }

  // The last box may overlap its neighbour.
  static PYHIP_DEVICE i32 first_column(i32 box) {
    return min(box * box_columns, width - box_columns);
  }

  PYHIP_DEVICE At corner_of(i32 box) const {
    At corner = corner_;
    corner.column += first_column(box);
    return corner;
  }

  Buffers& buffers_;
  const TensorMap& map_;
  Chunk rounded_[width / 16] = {};  // 16 columns each
  At corner_ = {};
  i32 next_box_ = boxes;
  u32 stores_ = 0;
};

}  // namespace pyhip_aot::device::hopper
