// gemm_fp8 on wgmma. One kernel serves every scaling: a's scales enter in each step, and b's there
// too if they are of blocks, or else at the end.
#pragma once

#include "common/hopper/batch_rows.h"
#include "common/hopper/fp8_main_loop.h"
#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"

namespace pyhip_aot::device::gemm_fp8 {

template <class Config>
struct Fp8Operands : hopper::PlainOperands<Config, e4m3fn, hopper::fp8_step> {
  static PYHIP_DEVICE hopper::BatchRows rows_of_b(const typename Config::Arguments& p,
                                                  hopper::TileOfC tile, hopper::Sharers among) {
    return hopper::BatchRows::of_weights(p.b, {0, tile.column}, among, p.n, p.is_shuffled != 0);
  }
};

template <class Config>
struct WgmmaOperands : Fp8Operands<Config> {
  using Arguments = typename Config::Arguments;
  template <class Left, class Right>
  using Stage = hopper::Fp8Stage<Left, Right, Config::block_m, Config::block_n>;
  static constexpr bool sums_twice = true, has_column_blocks = true;
  static constexpr i32 helper_warps = 1;

  // Rows past the end have zeros for codes and are not stored, so the last row's scales will do.
  template <class Ring>
  static PYHIP_DEVICE void help(const Arguments& p, Ring& ring, typename Ring::Cursor& at,
                                hopper::TileOfC tile, hopper::Steps steps, i32 /*helper*/) {
    hopper::copy_fp8_scales<Config::block_m, Config::block_n>(
        ring, at, steps, has_blocks(p), p.scale_stride_k,
        [&](i32 row) { return p.a_scale + min(tile.row + row, p.m - 1) * p.scale_stride_m; },
        [&](i32 eighth) {
          return p.b_scale + min(tile.column + 8 * eighth, p.n - 1) / 128 * p.ldb_scale;
        });
  }

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile /*meanwhile*/) {
    const hopper::Fp8Weights weights{has_blocks(p), p.is_shuffled != 0};
    if constexpr (is_swapped) {
      hopper::multiply_swapped_fp8(ring, at, warp, steps, weights, sums);
    } else {
      hopper::multiply_fp8(ring, at, warp, steps, weights, sums);
    }
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 /*member*/) {
    return {output_of(p), has_blocks(p) ? nullptr : p.b_scale, p.scaling == symbol("row") ? 1 : 0};
  }

  static PYHIP_DEVICE bool has_blocks(const Arguments& p) { return p.scaling == symbol("block"); }
};

// For fast_sums=1. Both scales enter at the end.
template <class Config>
struct FastOperands : Fp8Operands<Config> {
  using Arguments = typename Config::Arguments;
  static constexpr bool scales_rows = true;

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    sums = {};  // else ptxas keeps the last tile's
    Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, meanwhile,
                   hopper::AsStored{p.is_shuffled != 0});
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 /*member*/) {
    return {output_of(p), p.b_scale, p.scaling == symbol("row") ? 1 : 0, 1, p.a_scale};
  }
};

template <class Config>
using WgmmaFast = hopper::PersistentGemm<Config, FastOperands<Config>>;
template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config>>;
template <class Config>
using WgmmaSwapped = hopper::SwappedGemm<Config, WgmmaOperands<Config>>;

}  // namespace pyhip_aot::device::gemm_fp8
