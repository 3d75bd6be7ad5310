// gemm_fp8's operands as TMA brings them.
#pragma once

#include "common/tma/batch_rows.h"
#include "common/tma/finish.h"
#include "common/tma/fp8_scales.h"
#include "common/tma/operands.h"

namespace pyhip_aot::device::gemm_fp8 {

template <class Config>
struct Fp8Operands : hopper::TiledOperands<Config, e4m3fn, hopper::fp8_step> {
  static PYHIP_DEVICE hopper::BatchRows rows_of_b(const typename Config::Arguments& p,
                                                  hopper::TileOfC tile, hopper::Sharers among) {
    return hopper::BatchRows::of_weights(p.b, {0, tile.column}, among, p.n, p.is_shuffled != 0);
  }
};

// For any scaling: a's scales enter in each step, and b's there too if they are of blocks, or else
// at the end.
template <class Config>
struct ScaledInSteps : Fp8Operands<Config> {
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

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 /*member*/) {
    return {output_of(p), has_blocks(p) ? nullptr : p.b_scale, p.scaling == symbol("row") ? 1 : 0};
  }

  static PYHIP_DEVICE bool has_blocks(const Arguments& p) { return p.scaling == symbol("block"); }
};

// For scales of tensors or rows, where the tensor cores sum all of k.
template <class Config>
struct ScaledAtEnd : Fp8Operands<Config> {
  static constexpr bool scales_rows = true;

  static PYHIP_DEVICE hopper::Finish finish(const typename Config::Arguments& p, i32 /*member*/) {
    return {output_of(p), p.b_scale, p.scaling == symbol("row") ? 1 : 0, 1, p.a_scale};
  }
};

}  // namespace pyhip_aot::device::gemm_fp8
