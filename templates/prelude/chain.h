// A chain feeds the results of MatrixAtom<T, 16> to a second product as its `a`, in registers.
//
//   lane_rows, row_of(run)     how many rows of a result a lane holds, and which of them has a run
//   links                      the results, side by side, that fill an operand's depth
//   position(link, column)     where along that depth a result's column lands
//   operand(runs)              the operand, from runs[link][run] rounded to T
//   across_row(value, join)    `value` joined over the lanes that share a row
#pragma once

#include "prelude/atoms.h"

namespace pyhip_aot::device {

// All of a chain but operand().
template <i32 link_count>
struct ChainOf {
  using Own = Share<MatrixAtom<fp16, 16>::c_fragment>;
  static constexpr i32 lane_rows = Own::rows, links = link_count;

  static PYHIP_DEVICE constexpr i32 row_of(i32 run) { return Own::row_of(Run::size * run); }

  // The links' runs alternate.
  static PYHIP_DEVICE u32 position(u32 link, u32 column) {
    return offset_at<coalesce({{4, 4}, {1, 4 * links}})>(column) + (links > 1 ? 4 * link : 0);
  }

  template <class Join>
  static PYHIP_DEVICE f32 across_row(f32 value, const Join& join) {
    return Own::across_row(value, join);
  }
};

}  // namespace pyhip_aot::device

#if defined(PYHIP_AOT_AMD)
#include "prelude/amd/chain.h"
#else
#include "prelude/nvidia/chain.h"
#endif
