// The consumers' end of a main loop on wgmma. Each warpgroup has 64 rows of the left operand.
#pragma once

#include "common/tma/loading.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

// The usual way to multiply one instruction's depth of a stage.
struct AsStored {
  bool is_right_shuffled = false;

  template <class Stage, class Sums>
  PYHIP_DEVICE void multiply(Sums& accumulator, const Stage& stage, i32 row, i32 slice,
                             bool add) const {
    wgmma<typename Stage::Left::Value>(accumulator, stage.left.operand(row, slice),
                                       stage.right.operand(0, slice, is_right_shuffled), add);
  }
};

template <class Stage, i32 stages, i32 cluster_blocks = 1>
struct MainLoop : LoadingLoop<Stage, stages, cluster_blocks> {
  static_assert(stages >= 2);
  using Ring = Pipeline<Stage, stages, cluster_blocks>;
  using Cursor = typename Ring::Cursor;

  // For a warpgroup: overwrites the accumulator with the product over `steps`, at least one, and
  // calls `meanwhile` in the shadow of each. A batch stays in flight, so a stage is released a step
  // late.
  template <class Reading = AsStored, class Sums, class Meanwhile>
  static PYHIP_DEVICE void multiply(Ring& ring, Cursor& at, i32 warpgroup, Steps steps,
                                    Sums& accumulator, Meanwhile meanwhile, Reading reading = {}) {
    Cursor previous = at;
    pin(accumulator);
    for (i32 step = steps.first; step < steps.end; ++step, previous = at, at.advance()) {
      const Stage& stage = ring.wait_until_filled(at);
      wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < Stage::Left::k_slices; ++slice) {
        reading.multiply(accumulator, stage, warpgroup * wgmma_rows, slice,
                         slice > 0 || step > steps.first);
      }
      wgmma_commit();
      wgmma_wait<1>();
      ring.release(previous, step > steps.first);
      meanwhile();
    }
    wgmma_wait<0>();
    pin(accumulator);
    ring.release(previous);
  }
};

}  // namespace pyhip_aot::device::hopper
