// Both ends of a main loop whose operands come through shared memory. `left` is the operand that
// warpgroups divide, 64 rows each; they all read the whole of `right`.
#pragma once

#include "common/hopper/pipeline.h"
#include "common/hopper/scheduler.h"
#include "common/hopper/swizzled_tile.h"

namespace pyhip_aot::device::hopper {

template <class LeftTile, class RightTile>
struct OperandStage {
  using Left = LeftTile;
  using Right = RightTile;
  Left left;
  Right right;
};

// The rows of a matrix that a block multiplies.
struct OperandRows {
  const TensorMap& map;
  i32 first;
  Sharers among = {};
};

template <class Stage, i32 stages, i32 cluster_blocks = 1>
struct MainLoop {
  using Ring = Pipeline<Stage, stages, cluster_blocks>;
  using Cursor = typename Ring::Cursor;
  static constexpr i32 depth = Stage::Left::k_slices * wgmma_depth<typename Stage::Left::Value>;

  // Brings the first steps to L2, which is all that may be done before the previous kernel ends.
  // Blocks that read the same rows take turns: requests in flight delay the end of that kernel.
  template <class Tile>
  static PYHIP_DEVICE void prefetch(const OperandRows& rows, Steps steps, i32 turn, i32 turns) {
    prefetch_descriptor(rows.map);
    const i32 end = min(steps.end, steps.first + stages);
#pragma unroll 1
    for (i32 step = steps.first + turn; step < end; step += turns) {
      Tile::prefetch(rows.map, {rows.first, step * depth}, rows.among);
    }
  }

  // For one thread.
  static PYHIP_DEVICE void load(Ring& ring, Cursor& at, const OperandRows& left,
                                const OperandRows& right, Steps steps) {
    for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
      Stage& stage = ring.wait_until_free(at);
      MBarrier& filled = ring.filled(at);
      filled.arrive_expecting(sizeof(Stage));
      stage.left.load(left.map, {left.first, step * depth}, filled, left.among);
      stage.right.load(right.map, {right.first, step * depth}, filled, right.among);
    }
  }

  // For a warpgroup: overwrites the accumulator with the product over `steps`, at least one, and
  // calls `meanwhile` in the shadow of each. A batch stays in flight, so a stage is released a step
  // late.
  template <i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(Ring& ring, Cursor& at, i32 warpgroup, Steps steps,
                                    Accumulator<width>& accumulator, Meanwhile meanwhile) {
    Cursor previous = at;
    pin(accumulator);
    for (i32 step = steps.first; step < steps.end; ++step, previous = at, at.advance()) {
      const Stage& stage = ring.wait_until_filled(at);
      wgmma_begin();
      PYHIP_UNROLL
      for (i32 slice = 0; slice < Stage::Left::k_slices; ++slice) {
        wgmma<typename Stage::Left::Value>(
            accumulator, stage.left.operand(warpgroup * wgmma_rows, slice),
            stage.right.operand(0, slice), slice > 0 || step > steps.first);
      }
      wgmma_commit();
      wgmma_wait<1>();
      if (step > steps.first) ring.release(previous);
      meanwhile();
    }
    wgmma_wait<0>();
    pin(accumulator);
    ring.release(previous);
  }
};

}  // namespace pyhip_aot::device::hopper
