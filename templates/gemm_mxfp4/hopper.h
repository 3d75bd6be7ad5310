// gemm_mxfp4 on the Hopper kernel for 4-bit weights.
#pragma once

#include "common/hopper/packed_gemm.h"
#include "gemm_mxfp4/hopper_activations.h"

namespace pyhip_aot::device::gemm_mxfp4 {

struct WgmmaOperands : hopper::PackedOperands {
  using Format = hopper::Mxfp4Weights;

  template <class Arguments>
  static PYHIP_DEVICE Format::Source terms(const Arguments& p) {
    return {p.b_scale, p.ldb_scale, p.n, p.k / Format::span, scale_order(p.scale_layout)};
  }
};

template <class Config>
struct FusedOperands : WgmmaOperands, FusedActivations<Config> {
  static constexpr bool is_plain = true;
  static constexpr i32 activation_warps = FusedActivations<Config>::warps;
  static constexpr i32 activation_arrivals = FusedActivations<Config>::arrivals;
};

template <class Config>
using Wgmma = hopper::PackedGemm<Config, WgmmaOperands>;
template <class Config>
using WgmmaFused = hopper::PackedGemm<Config, FusedOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_mxfp4
