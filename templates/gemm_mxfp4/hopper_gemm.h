// MXFP4 GEMM on Hopper. It computes c transposed, since only wgmma's 64-row operand can come from
// the registers in which the weights are decoded. A cluster splits K.
#pragma once

#include "common/hopper/mxfp4_main_loop.h"
#include "common/hopper/swapped_kernel.h"
#include "common/hopper/swapped_output.h"
#include "gemm_mxfp4/hopper_activations.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config, class Activations, bool is_plain>
struct Product : hopper::TilesOfGrid<Config> {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  using Stage = hopper::Mxfp4Stage<block_m, block_n>;
  using Ring = hopper::Pipeline<Stage, Config::stages>;
  using Terms = Either<is_plain, NoShared, hopper::SharedTerms<block_n>>;
  static constexpr i32 depth = hopper::mxfp4_step;
  static constexpr i32 helper_warps = Activations::warps, helper_arrivals = Activations::arrivals;
  static constexpr bool fused = helper_warps > 0;

  static PYHIP_DEVICE hopper::Corner codes_at(hopper::TileOfC tile, i32 step) {
    return {tile.column, step * hopper::mxfp4_step / 2};
  }

  static PYHIP_DEVICE void prefetch(const Arguments& arguments, hopper::TileOfC tile,
                                    hopper::Steps steps) {
    if constexpr (!fused) hopper::prefetch_descriptor(arguments.a);
    hopper::prefetch_descriptor(arguments.b);
    // Blocks that read the same weights take turns.
    const i32 end = min(steps.end, steps.first + 2 * Config::stages);
    const i32 turns = cdiv(arguments.m, block_m);
#pragma unroll 1
    for (i32 step = steps.first + block_y(); step < end; step += turns) {
      hopper::tma_prefetch(arguments.b, codes_at(tile, step));
    }
  }

  static PYHIP_DEVICE void load(const Arguments& arguments, Ring& ring, hopper::TileOfC tile,
                                hopper::Steps steps) {
    typename Ring::Cursor at;
    hopper::wait_for_previous_kernel();
    for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
      Stage& stage = ring.wait_until_free(at);
      hopper::MBarrier& filled = ring.filled(at);
      filled.arrive_expecting(fused ? sizeof(stage.codes) : sizeof(stage));
      hopper::tma_load(stage.codes, arguments.b, codes_at(tile, step), filled);
      if constexpr (!fused) {
        stage.activations.load(arguments.a, {tile.row, step * hopper::mxfp4_step}, filled);
      }
    }
    hopper::let_next_kernel_start();
  }

  static PYHIP_DEVICE void produce(const Arguments& arguments, Ring& ring, hopper::TileOfC tile,
                                   hopper::Steps steps, i32 warp) {
    if (warp == 0) {
      if (hopper::elect_one()) load(arguments, ring, tile, steps);
    } else if constexpr (fused) {
      Activations::produce(arguments, ring, tile.row, steps, warp - 1);
    }
  }

  // Rows past n have zeros for codes and are not stored, so the last row's scales will do.
  static PYHIP_DEVICE hopper::ScaleStream scales(const Arguments& arguments, i32 row,
                                                 hopper::Steps steps) {
    return {arguments.b_scale + min(row, arguments.n - 1) * arguments.ldb_scale,
            arguments.k / mxfp4::block_values, steps};
  }

  template <class Store>
  static PYHIP_DEVICE void consume(const Arguments& arguments, Ring& ring, Terms& terms,
                                   hopper::TileOfC tile, hopper::Steps steps, i32 warp,
                                   const Store& store) {
    const auto output = output_at(arguments, {tile.row, tile.column}, terms);
    const i32 row = hopper::warp_rows * warp + hopper::OwnOperand::row();
    hopper::ScaleStream upper = scales(arguments, tile.column + row, steps);
    hopper::ScaleStream lower =
        scales(arguments, tile.column + row + hopper::OwnOperand::down(1), steps);
    upper.prefetch();
    lower.prefetch();
    hopper::wait_for_previous_kernel();
    upper.request();
    lower.request();

    hopper::Accumulator<block_m> accumulator{};
    typename Ring::Cursor at;
    hopper::multiply_mxfp4(ring, at, row, upper, lower, steps.end - steps.first, accumulator);
    store(accumulator, output);
  }

  static PYHIP_DEVICE auto output_at(const Arguments& p, hopper::Corner corner, Terms& terms) {
    if constexpr (is_plain) {
      return hopper::SwappedOutput<bf16>(p.c, p.ldc, p.m, p.n, corner);
    } else {
      hopper::wait_for_previous_kernel();
      return hopper::FinishingOutput<block_n>({output_of(p)}, corner, terms);
    }
  }
};

template <class Config>
using WgmmaFused = hopper::SwappedKernel<Config, Product<Config, FusedActivations<Config>, true>>;

template <class Config>
using WgmmaPrepared =
    hopper::SwappedKernel<Config, Product<Config, PreparedActivations<Config>, true>>;

template <class Config>
using WgmmaAny = hopper::SwappedKernel<Config, Product<Config, PreparedActivations<Config>, false>>;

}  // namespace pyhip_aot::device::gemm_mxfp4
