// gemm_nvfp4 on the Hopper kernel for 4-bit weights.
#pragma once

#include "common/hopper/packed_gemm.h"

namespace pyhip_aot::device::gemm_nvfp4 {

struct WgmmaOperands : hopper::PackedOperands {
  using Format = hopper::Nvfp4Weights<bf16>;

  template <class Arguments>
  static PYHIP_DEVICE Format::Source terms(const Arguments& p) {
    return {p.b_scale, p.ldb_scale, p.n, p.k / Format::span, scale_order(p.scale_layout)};
  }

  template <class Arguments>
  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p) {
    return {output_of(p), p.alpha};
  }
};

template <class Config>
using Wgmma = hopper::PackedGemm<Config, WgmmaOperands>;

}  // namespace pyhip_aot::device::gemm_nvfp4
