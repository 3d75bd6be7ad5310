// To the policy of common/tma/operands.h, Hopper's kernels add multiply(): a warpgroup's main loop.
#pragma once

#include "common/hopper/main_loop.h"
#include "common/tma/operands.h"

namespace pyhip_aot::device::hopper {

template <class Config, class T, i32 depth = Config::block_k>
struct PlainOperands : TiledOperands<Config, T, depth> {
  template <class Loop, bool is_swapped, i32 width, class Sum, class Meanwhile>
  static PYHIP_DEVICE void multiply(const typename Config::Arguments& /*p*/,
                                    typename Loop::Ring& ring, typename Loop::Cursor& at, i32 warp,
                                    Steps steps, Accumulator<width, Sum>& sums,
                                    Meanwhile meanwhile) {
    Loop::multiply(ring, at, warp / warpgroup_warps, steps, sums, meanwhile);
  }
};

}  // namespace pyhip_aot::device::hopper
