// moe on the persistent wgmma GEMM, for experts with many rows.
#pragma once

#include "common/hopper/fp8_main_loop.h"
#include "common/hopper/persistent_gemm.h"
#include "moe/tma_persistent.h"

namespace pyhip_aot::device::moe {

template <class Config, class Rows = ExpertRows<Config>>
struct WgmmaOperands : ExpertOperands<Config> {
  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const typename Config::Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    if constexpr (Rows::is_fp8) {
      hopper::multiply_fp8(ring, at, warp, steps, {Rows::has_blocks(p)}, sums);
    } else {
      sums = {};  // else ptxas keeps the last tile's
      Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, meanwhile);
    }
  }
};

template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config>, ExpertWriter<Config>,
                                               ExpertTiles<Config>>;

}  // namespace pyhip_aot::device::moe
