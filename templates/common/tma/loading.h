// The producer's end of a main loop whose two operands come through shared memory. `left` is the
// one whose rows the consumers divide; they all read the whole of `right`.
#pragma once

#include "common/tma/pipeline.h"
#include "common/tma/scheduler.h"
#include "common/tma/swizzled_tile.h"

namespace pyhip_aot::device::hopper {

template <class LeftTile, class RightTile>
struct OperandStage {
  using Left = LeftTile;
  using Right = RightTile;
  Left left;
  Right right;
};

inline constexpr i32 many_rows = 1 << 30;

// The rows of a matrix that a block multiplies.
struct OperandRows {
  const TensorMap& map;
  i32 first = 0;
  Sharers among = {};
  i32 tensor_rows = many_rows;  // if the map's box is cut to them

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    Tile::prefetch(map, {first, column}, among);
  }

  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return tile.expect(tensor_rows);
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, MBarrier& landed) const {
    tile.load(map, {first, column}, landed, among);
  }
};

template <class StageType, i32 stages, i32 cluster_blocks = 1>
struct LoadingLoop {
  using Stage = StageType;
  using Ring = Pipeline<Stage, stages, cluster_blocks>;
  using Cursor = typename Ring::Cursor;
  static constexpr i32 depth = Stage::Left::k_slices * slice_depth<typename Stage::Left::Value>;

  // Brings the first steps to L2, which is all that may be done before the previous kernel ends.
  // Blocks that read the same rows take turns: requests in flight delay the end of that kernel.
  template <class Tile, class Rows>
  static PYHIP_DEVICE void prefetch(const Rows& rows, Steps steps, i32 turn, i32 turns) {
    prefetch_descriptor(rows.map);
    const i32 end = min(steps.end, steps.first + stages);
#pragma unroll 1
    for (i32 step = steps.first + turn; step < end; step += turns) {
      rows.template prefetch<Tile>(step * depth);
    }
  }

  // For one thread.
  template <class LeftRows, class RightRows>
  static PYHIP_DEVICE void load(Ring& ring, Cursor& at, const LeftRows& left,
                                const RightRows& right, Steps steps) {
    for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
      Stage& stage = ring.wait_until_free(at);
      MBarrier& filled = ring.filled(at);
      filled.arrive_expecting(left.expect(stage.left) + right.expect(stage.right));
      left.load(stage.left, step * depth, filled);
      right.load(stage.right, step * depth, filled);
    }
  }
};

}  // namespace pyhip_aot::device::hopper
