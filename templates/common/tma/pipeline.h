// A ring of stages in shared memory, which producers fill and consumer warps empty. With multicast
// a producer writes into its peers too, so a stage is free only once the whole cluster has released
// it.
#pragma once

#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

// A thread's place in a ring.
template <i32 stages>
struct RingCursor {
  i32 slot = 0;
  u32 lap = 0;  // its parity

  // By at most `stages`.
  PYHIP_DEVICE void advance(i32 steps = 1) {
    slot += steps;
    if (slot >= stages) {
      slot -= stages;
      lap ^= 1;
    }
  }
};

template <class Stage, i32 stages, i32 cluster_blocks = 1>
class Pipeline {
 public:
  using Cursor = RingCursor<stages>;

  // For one thread. Each of the `producers` arrives once on filled() for a stage.
  PYHIP_DEVICE void init(i32 producers, i32 consumer_warps) {
    PYHIP_UNROLL
    for (i32 slot = 0; slot < stages; ++slot) {
      filled_[slot].init(producers);
      released_[slot].init(consumer_warps * cluster_blocks);
    }
  }

  PYHIP_DEVICE Stage& wait_until_free(Cursor at) {
    released_[at.slot].wait(at.lap ^ 1);
    return stages_[at.slot];
  }

  PYHIP_DEVICE MBarrier& filled(Cursor at) { return filled_[at.slot]; }
  PYHIP_DEVICE MBarrier& released(Cursor at) { return released_[at.slot]; }

  // One that this thread has seen filled.
  PYHIP_DEVICE const Stage& operator[](Cursor at) const { return stages_[at.slot]; }

  PYHIP_DEVICE const Stage& wait_until_filled(Cursor at) {
    filled_[at.slot].wait(at.lap);
    return stages_[at.slot];
  }

  // For each consumer warp, whole. One lane arrives for all, once they have all read the stage.
  // With a wgmma in flight, pass the condition here: an `if` around this call is a branch, and
  // across one ptxas may serialise the wgmmas.
  PYHIP_DEVICE void release(Cursor at, bool is_due = true) {
    sync_warp();
    if constexpr (cluster_blocks == 1) {
      if (is_due && lane_id() == 0) released_[at.slot].arrive();
    } else {
      if (is_due && lane_id() < cluster_blocks) released_[at.slot].arrive_at_peer(lane_id());
    }
  }

  // The producer's last act: a block must outlive the releases that others send it.
  PYHIP_DEVICE void drain(Cursor at) {
    for (i32 slot = 0; slot < stages; ++slot, at.advance()) wait_until_free(at);
  }

 private:
  Stage stages_[stages];
  MBarrier filled_[stages];
  MBarrier released_[stages];
};

}  // namespace pyhip_aot::device::hopper
