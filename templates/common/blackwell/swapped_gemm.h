// GEMM for small m on Blackwell. A block computes one tile of c transposed: the weights fill the
// 128 lanes, and the rows of c are the width, which may be as little as 16. A cluster splits K.
#pragma once

#include "common/blackwell/main_loop.h"
#include "common/tma/swapped_output.h"
#include "common/tma/tiles_of_c.h"

namespace pyhip_aot::device::blackwell {

template <class Config, class Operands>
class SwappedGemm {
  using Arguments = typename Config::Arguments;
  static constexpr i32 width = Config::block_m;
  using Loop = MainLoop<Config, Operands, width, 1, true>;
  using Stage = typename Loop::Stage;
  using Epilogue = hopper::SwappedEpilogue<width, consumer_warps, Config::split_k>;
  static_assert(Config::block_n == tensor_lanes);
  static_assert(Config::threads == (first_helper_warp + Operands::helper_warps) * wave_size);

 public:
  struct Shared {
    typename Loop::Shared loop;
    Epilogue epilogue;
    hopper::SharedTerms<tensor_lanes> terms;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    const hopper::TileOfC tile = hopper::TilesOfGrid<Config, Operands::row_alignment>::tile(p);
    const Steps steps = hopper::split_steps<Config::split_k>(Loop::all_steps(p).end);
    if (warp == loader_warp && hopper::elect_one()) prefetch(p, tile, steps);
    if (warp == 0 && hopper::elect_one()) shared.epilogue.init();
    Loop loop(shared.loop, warp);
    shared.epilogue.start();

    if (warp < consumer_warps) {
      const i32 band = Loop::band_of_consumer(warp);
      const auto output = hopper::swapped_output<Operands>(p, tile, shared.terms);
      return shared.epilogue.store(loop.take(p, steps, band), output, band);
    }
    if (warp == loader_warp) {
      if (hopper::elect_one()) {
        hopper::wait_for_previous_kernel();
        loop.load(Operands::rows_of_b(p, tile, {}), Operands::rows_of_a(p, tile, {}), steps);
        loop.finish_loading();
      }
    } else if (warp == issuer_warp) {
      loop.issue(p, [&](const auto& visit) { visit(steps); });
    } else if constexpr (Operands::helper_warps > 0) {
      hopper::wait_for_previous_kernel();
      loop.help(p, tile, steps, warp);
      hopper::finish_copies();
    }
    Epilogue::skip();
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& p, hopper::TileOfC tile, Steps steps) {
    Loop::Loading::template prefetch<typename Stage::Left>(Operands::rows_of_b(p, tile, {}), steps,
                                                           tile.row / width, cdiv(p.m, width));
    Loop::Loading::template prefetch<typename Stage::Right>(Operands::rows_of_a(p, tile, {}), steps,
                                                            tile.column / tensor_lanes,
                                                            cdiv(p.n, tensor_lanes));
  }
};

}  // namespace pyhip_aot::device::blackwell
