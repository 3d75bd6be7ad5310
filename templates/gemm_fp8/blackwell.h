// gemm_fp8 on tcgen05, which sums FP8 in full f32. Only block scales need each step apart.
#pragma once

#include "common/blackwell/persistent_gemm.h"
#include "common/blackwell/swapped_gemm.h"
#include "gemm_fp8/tma_operands.h"

namespace pyhip_aot::device::gemm_fp8 {

template <class Config>
struct Tcgen05Operands
    : Either<Config::scaled == symbol("blocks"), ScaledInSteps<Config>, ScaledAtEnd<Config>> {
  static constexpr blackwell::Kind kind = blackwell::Kind::fp8;

  static PYHIP_DEVICE blackwell::Reading reading(const typename Config::Arguments& p) {
    return {.b = {.is_shuffled = p.is_shuffled != 0}};
  }
};

template <class Config>
using Tcgen05Persistent = blackwell::PersistentGemm<Config, Tcgen05Operands<Config>>;
template <class Config>
using Tcgen05Swapped = blackwell::SwappedGemm<Config, Tcgen05Operands<Config>>;

}  // namespace pyhip_aot::device::gemm_fp8
