// The chain on mma.sync. prelude/chain.h says what a chain is.
#pragma once

#include "prelude/atoms.h"
#include "prelude/lanes.h"

namespace pyhip_aot::device {

// A lane's run i and its cell i of `a` lie in the same row.
struct Chain {
  static constexpr i32 lane_rows = 2, links = 2;

  static PYHIP_DEVICE constexpr i32 row_of(i32 run) { return run; }
  static PYHIP_DEVICE u32 position(u32 link, u32 column) {
    return column / 4 * 8 + link * 4 + column % 4;
  }

  static PYHIP_DEVICE Vector<Chunk, 2> operand(const PackedRun (&runs)[links][2]) {
    return {{{{runs[0][0][0], runs[0][0][1], runs[1][0][0], runs[1][0][1]}},
             {{runs[0][1][0], runs[0][1][1], runs[1][1][0], runs[1][1][1]}}}};
  }

  template <class Join>
  static PYHIP_DEVICE f32 across_row(f32 value, const Join& join) {
    return across_lanes<1, 4>(value, join);
  }
};

}  // namespace pyhip_aot::device
