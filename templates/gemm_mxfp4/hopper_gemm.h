// MXFP4 GEMM on Hopper. It computes c transposed, since only wgmma's 64-row operand can come from
// the registers in which the weights are decoded. A cluster splits K.
#pragma once

#include "common/hopper/mxfp4_main_loop.h"
#include "common/hopper/swapped_epilogue.h"
#include "gemm_mxfp4/hopper_activations.h"

namespace pyhip_aot::device::gemm_mxfp4 {

// The warps are the consumers, one for TMA, and then those of Activations.
template <class Config, class Activations>
class Wgmma {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 consumer_warps = block_n / 16;
  static constexpr bool fused = Activations::warps > 0;

  using Stage = hopper::Mxfp4Stage<block_m, block_n>;
  using Ring = hopper::Pipeline<Stage, Config::stages>;
  using Epilogue = hopper::SwappedEpilogue<block_m, consumer_warps, Config::split_k>;
  static_assert(block_n % hopper::wgmma_rows == 0);
  static_assert(Config::threads == (consumer_warps + 1 + Activations::warps) * wave_size);

 public:
  struct Shared {
    Ring ring;
    Epilogue epilogue;
  };

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    const i32 warp = wave_id();
    const hopper::Corner tile{block_y() * block_m, block_x() / Config::split_k * block_n};
    const hopper::Steps steps =
        hopper::split_steps<Config::split_k>(cdiv(arguments.k, hopper::mxfp4_step));
    if (warp == 0 && hopper::elect_one()) {
      shared.ring.init(1 + Activations::arrivals, consumer_warps);
      shared.epilogue.init();
      hopper::publish_barriers();
    }
    if (warp == consumer_warps && hopper::elect_one()) prefetch(arguments, tile, steps);
    barrier();
    shared.epilogue.start();

    if (warp < consumer_warps) {
      consume(arguments, shared, tile, steps, warp);
      return;
    }
    if (warp == consumer_warps) {
      if (hopper::elect_one()) produce(arguments, shared.ring, tile, steps);
    } else if constexpr (fused) {
      Activations::produce(arguments, shared.ring, tile.row, steps, warp - consumer_warps - 1);
    }
    Epilogue::skip();
  }

 private:
  static PYHIP_DEVICE hopper::Corner codes_at(hopper::Corner tile, i32 step) {
    return {tile.column, step * hopper::mxfp4_step / 2};
  }

  static PYHIP_DEVICE void prefetch(const Arguments& arguments, hopper::Corner tile,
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

  static PYHIP_DEVICE void produce(const Arguments& arguments, Ring& ring, hopper::Corner tile,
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

  // Rows past n have zeros for codes and are not stored, so the last row's scales will do.
  static PYHIP_DEVICE hopper::ScaleStream scales(const Arguments& arguments, i32 row,
                                                 hopper::Steps steps) {
    return {arguments.b_scale + min(row, arguments.n - 1) * arguments.ldb_scale,
            arguments.k / mxfp4::block_values, steps};
  }

  static PYHIP_DEVICE void consume(const Arguments& arguments, Shared& shared, hopper::Corner tile,
                                   hopper::Steps steps, i32 warp) {
    const hopper::SwappedOutput<bf16> output(arguments.c, arguments.ldc, arguments.m, arguments.n,
                                             tile);
    const i32 row = 16 * warp + lane_id() / 4;
    hopper::ScaleStream upper = scales(arguments, tile.column + row, steps);
    hopper::ScaleStream lower = scales(arguments, tile.column + row + 8, steps);
    upper.prefetch();
    lower.prefetch();
    hopper::wait_for_previous_kernel();
    upper.request();
    lower.request();

    hopper::Accumulator<block_m> accumulator{};
    hopper::multiply_mxfp4(shared.ring, row, upper, lower, steps.end - steps.first, accumulator);
    shared.epilogue.store(accumulator, output, warp);
  }
};

template <class Config>
using WgmmaFused = Wgmma<Config, FusedActivations<Config>>;

template <class Config>
using WgmmaPrepared = Wgmma<Config, PreparedActivations<Config>>;

}  // namespace pyhip_aot::device::gemm_mxfp4
