// gemm_fp8 on wgmma.
#pragma once

#include "common/hopper/fp8_main_loop.h"
#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"
#include "gemm_fp8/tma_operands.h"

namespace pyhip_aot::device::gemm_fp8 {

template <class Config>
struct WgmmaOperands : ScaledInSteps<Config> {
  using Arguments = typename Config::Arguments;

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile /*meanwhile*/) {
    const hopper::Fp8Weights weights{ScaledInSteps<Config>::has_blocks(p), p.is_shuffled != 0};
    if constexpr (is_swapped) {
      hopper::multiply_swapped_fp8(ring, at, warp, steps, weights, sums);
    } else {
      hopper::multiply_fp8(ring, at, warp, steps, weights, sums);
    }
  }
};

// For fast_sums=1.
template <class Config>
struct FastOperands : ScaledAtEnd<Config> {
  using Arguments = typename Config::Arguments;

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    sums = {};  // else ptxas keeps the last tile's
    Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, meanwhile,
                   hopper::AsStored{p.is_shuffled != 0});
  }
};

template <class Config>
using WgmmaFast = hopper::PersistentGemm<Config, FastOperands<Config>>;
template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config>>;
template <class Config>
using WgmmaSwapped = hopper::SwappedGemm<Config, WgmmaOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_fp8
