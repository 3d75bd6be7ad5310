// gemm_int8 on wgmma.
#pragma once

#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"

namespace pyhip_aot::device::gemm_int8 {

template <class Config>
struct WgmmaOperands : hopper::PlainOperands<Config, i8> {
  static PYHIP_DEVICE hopper::Finish finish(const typename Config::Arguments& p, i32 /*member*/) {
    return {output_of(p), p.b_scale, p.scale_stride, 1, p.a_scale};
  }
};

template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config>>;
template <class Config>
using WgmmaSwapped = hopper::SwappedGemm<Config, WgmmaOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_int8
