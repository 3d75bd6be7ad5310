// gemm on tcgen05, whose descriptors take the type and the layouts at run time.
#pragma once

#include "common/blackwell/persistent_gemm.h"
#include "common/blackwell/swapped_gemm.h"
#include "gemm/tma_operands.h"

namespace pyhip_aot::device::gemm {

template <class Config>
struct Tcgen05Operands : TmaOperands<Config, true> {
  static constexpr blackwell::Kind kind = blackwell::Kind::halves;

  static PYHIP_DEVICE blackwell::Reading reading(const typename Config::Arguments& p) {
    return {p.dtype == symbol("bf16"), {p.turns_a != 0}, {p.turns_b != 0, p.is_shuffled != 0}};
  }
};

template <class Config>
using Tcgen05Persistent = blackwell::PersistentGemm<Config, Tcgen05Operands<Config>>;
template <class Config>
using Tcgen05Swapped = blackwell::SwappedGemm<Config, Tcgen05Operands<Config>>;

}  // namespace pyhip_aot::device::gemm
