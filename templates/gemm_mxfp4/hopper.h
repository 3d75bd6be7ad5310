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

// With every option at its default.
struct PlainOperands : WgmmaOperands {
  static constexpr bool is_plain = true;

  template <class Format, i32 width, class RowOf>
  static PYHIP_DEVICE hopper::BlockLoop<width> loop(const Matrix<const u8>& scales,
                                                    const RowOf& row_of, NoShared& /*terms*/,
                                                    i32 /*warp*/) {
    return {scales, row_of};
  }
};

template <class Config>
struct FusedOperands : PlainOperands, FusedActivations<Config> {
  static constexpr i32 activation_warps = FusedActivations<Config>::warps;
  static constexpr i32 activation_arrivals = FusedActivations<Config>::arrivals;
};

struct ShuffledOperands : WgmmaOperands {
  static constexpr bool is_shuffled = true;
};

template <class Config>
using WgmmaShuffled = hopper::PackedGemm<Config, ShuffledOperands>;
template <class Config>
using Wgmma = hopper::PackedGemm<Config, WgmmaOperands>;
template <class Config>
using WgmmaPrepared = hopper::PackedGemm<Config, PlainOperands>;
template <class Config>
using WgmmaFused = hopper::PackedGemm<Config, FusedOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_mxfp4
