// Stores accumulators through shared memory with TMA. Each warp has two buffers of its own, so
// warps never wait for each other, and the next tile's main loop runs while the last stores drain.
#pragma once

#include "common/hopper/swizzled_tile.h"
#include "prelude/hopper/warp.h"

namespace pyhip_aot::device::hopper {

// The tensor map has a box of `box_columns` by 16 rows, and a swizzle as wide as the box.
template <class T, i32 width, i32 warps>
class alignas(1024) TmaEpilogue {
 public:
  static constexpr i32 box_columns = width % 64 == 0 ? 64 : width % 32 == 0 ? 32 : 16;

  // For a whole warp; `corner` is that of its 16 rows. `stores` counts the warp's boxes so far.
  PYHIP_DEVICE void store(const Accumulator<width>& accumulator, const TensorMap& map,
                          Corner corner, i32 warp, u32& stores) {
    PYHIP_UNROLL
    for (i32 column = 0; column < width; column += box_columns) {
      u8* buffer = buffers_[warp][stores++ % 2];
      if (elect_one()) wait_for_store_reads<1>();
      sync_warp();
      stage(buffer, accumulator, column);
      publish_shared_writes();
      sync_warp();
      if (elect_one()) tma_store(map, {corner.row, corner.column + column}, buffer);
    }
  }

  // Shared memory must outlive the stores that read it.
  static PYHIP_DEVICE void finish() {
    if (elect_one()) wait_for_store_reads<0>();
  }

 private:
  static constexpr i32 row_bytes = box_columns * sizeof(T);
  static_assert(sizeof(T) == 2 && width % 16 == 0);

  static PYHIP_DEVICE void stage(u8* buffer, const Accumulator<width>& accumulator, i32 column) {
    PYHIP_UNROLL
    for (i32 chunk = 0; chunk < box_columns / 8; chunk += 2) {
      const Vector<f32, 4> left = accumulator.piece(column / 8 + chunk);
      const Vector<f32, 4> right = accumulator.piece(column / 8 + chunk + 1);
      store_matrices(buffer + swizzled_offset<row_bytes>(lane_id() % 16, chunk + lane_id() / 16),
                     {pack_pair<T>(left[0], left[1]), pack_pair<T>(left[2], left[3]),
                      pack_pair<T>(right[0], right[1]), pack_pair<T>(right[2], right[3])});
    }
  }

  u8 buffers_[warps][2][16 * row_bytes];
};

}  // namespace pyhip_aot::device::hopper
