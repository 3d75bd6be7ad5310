// moe on the persistent tcgen05 GEMM.
#pragma once

#include "common/blackwell/persistent_gemm.h"
#include "moe/tma_persistent.h"

namespace pyhip_aot::device::moe {

template <class Config, class Rows = ExpertRows<Config>>
struct Tcgen05Operands : ExpertOperands<Config> {
  using Arguments = typename Config::Arguments;
  static constexpr auto kind = Rows::is_fp8 ? blackwell::Kind::fp8 : blackwell::Kind::halves;

  static PYHIP_DEVICE bool has_blocks(const Arguments& p) { return Rows::has_blocks(p); }

  static PYHIP_DEVICE blackwell::Reading reading(const Arguments& /*p*/) {
    return {Config::factor == symbol("bf16")};
  }
};

template <class Config>
using Tcgen05Persistent = blackwell::PersistentGemm<Config, Tcgen05Operands<Config>,
                                                    ExpertWriter<Config>, ExpertTiles<Config>>;

}  // namespace pyhip_aot::device::moe
