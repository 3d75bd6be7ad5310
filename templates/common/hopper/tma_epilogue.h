// Stores accumulators through shared memory with TMA. A warp keeps a finished tile rounded in
// registers, and sends it a box at a time while the next tile multiplies. Each warp has two buffers
// of its own, so warps never wait for each other.
#pragma once

#include "common/hopper/swizzled_tile.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

// For a whole warp. The tensor map has a box of `box_columns` by 16 rows, and a swizzle as wide as
// the box.
template <class T, i32 width>
class TmaEpilogue {
  static constexpr i32 box_columns = width % 64 == 0 ? 64 : width % 32 == 0 ? 32 : 16;
  static constexpr i32 boxes = width / box_columns;
  static constexpr i32 row_bytes = box_columns * sizeof(T);
  static_assert(sizeof(T) == 2 && width % 16 == 0);

 public:
  struct alignas(1024) Buffers {
    u8 bytes[2][16 * row_bytes];
  };

  PYHIP_DEVICE TmaEpilogue(Buffers& buffers, const TensorMap& map) : buffers_(buffers), map_(map) {}

  // `corner` is that of the warp's 16 rows. The accumulator is free afterwards.
  PYHIP_DEVICE void take(const Accumulator<width>& accumulator, Corner corner) {
    store_rest();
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

 private:
  PYHIP_DEVICE void store_rest() {
    PYHIP_UNROLL
    for (i32 box = 0; box < boxes; ++box) {
      if (box >= next_box_) store(box);
    }
  }

  PYHIP_DEVICE void store(i32 box) {
    u8* buffer = buffers_.bytes[stores_++ % 2];
    if (elect_one()) wait_for_store_reads<1>();
    sync_warp();
    PYHIP_UNROLL
    for (i32 i = 0; i < box_columns / 16; ++i) {
      store_matrices(buffer + swizzled_offset<row_bytes>(lane_id() % 16, 2 * i + lane_id() / 16),
                     rounded_[box * box_columns / 16 + i]);
    }
    publish_shared_writes();
    sync_warp();
    if (elect_one()) tma_store(map_, {corner_.row, corner_.column + box * box_columns}, buffer);
  }

  Buffers& buffers_;
  const TensorMap& map_;
  Chunk rounded_[width / 16] = {};  // 16 columns each
  Corner corner_ = {};
  i32 next_box_ = boxes;
  u32 stores_ = 0;
};

}  // namespace pyhip_aot::device::hopper
