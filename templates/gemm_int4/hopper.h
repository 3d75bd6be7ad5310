// gemm_int4 on the Hopper kernel for 4-bit weights.
#pragma once

#include "common/hopper/packed_gemm.h"

namespace pyhip_aot::device::gemm_int4 {

template <class Config>
struct WgmmaOperands : hopper::PackedOperands {
  using T = Element<Config::dtype>;
  using Format = hopper::Int4Weights<T, Config::span>;

  static PYHIP_DEVICE int4::Groups<T> terms(const typename Config::Arguments& p) {
    return int4::groups_of<T>(p);
  }
};

template <class Config>
using Wgmma = hopper::PackedGemm<Config, WgmmaOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_int4
