// Sums in tensor memory, and how warps take turns with them. They are loaded as wgmma leaves them,
// 16 rows a warp, so Hopper's epilogues and softmax serve as they are.
#pragma once

#include "prelude/blackwell.h"

namespace pyhip_aot::device::blackwell {

using hopper::Accumulator;
using hopper::MBarrier;
using hopper::warp_rows;

PYHIP_HOST_DEVICE constexpr i32 columns_to_allocate(i32 used) {
  return used <= 32 ? 32 : 2 * columns_to_allocate(cdiv(used, 2));
}

// The 16 rows that are the first (0) or second half of what a warp can reach, counted in sixteens.
PYHIP_DEVICE i32 band_of(i32 warp, i32 half) { return warp % 4 * 2 + half; }

// For a whole warp, as are the next two.
template <i32 width>
PYHIP_DEVICE Accumulator<width> load_sums(TensorAddress from) {
  static_assert(width % 16 == 0);
  Accumulator<width> loaded;  // NOLINT(*-member-init)
  PYHIP_UNROLL
  for (i32 column = 0; column < width; column += 16)
    load_square(&loaded.sums[column / 2], from.right(column));
  wait_for_tensor_loads();
  return loaded;
}

template <i32 width>
PYHIP_DEVICE void store_sums(TensorAddress to, const Accumulator<width>& stored) {
  PYHIP_UNROLL
  for (i32 column = 0; column < width; column += 16)
    store_square(to.right(column), &stored.sums[column / 2]);
}

// Tells the first block of the group that the warp's loads and stores, once waited for, are done.
template <i32 group>
PYHIP_DEVICE void hand_over(MBarrier& barrier) {
  fence_before_signal();
  hopper::sync_warp();
  if (lane_id() != 0) return;
  if constexpr (group == 1) {
    barrier.arrive();
  } else {
    barrier.arrive_at_peer(0);
  }
}

PYHIP_DEVICE void take_over(MBarrier& barrier, u32 parity) {
  barrier.wait(parity);
  fence_after_wait();
}

}  // namespace pyhip_aot::device::blackwell
