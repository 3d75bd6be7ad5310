// GEMM for small m on Hopper.
#pragma once

#include "common/hopper/operands.h"
#include "common/hopper/swapped_kernel.h"
#include "common/tma/swapped_output.h"

namespace pyhip_aot::device::hopper {

template <class Config, class Operands>
struct SwappedProduct : TilesOfGrid<Config, Operands::row_alignment> {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  using Stage = typename Operands::template Stage<typename Operands::template Tile<block_n, 1>,
                                                  typename Operands::template Tile<block_m, 1>>;
  using Loop = MainLoop<Stage, Config::stages>;
  using Ring = typename Loop::Ring;
  using Terms = SharedTerms<block_n>;
  static constexpr i32 depth = Loop::depth;
  static constexpr i32 helper_warps = Operands::helper_warps;
  static constexpr i32 helper_arrivals = helper_warps * wave_size;

  static PYHIP_DEVICE void prefetch(const Arguments& p, TileOfC tile, Steps steps) {
    Loop::template prefetch<typename Stage::Left>(Operands::rows_of_b(p, tile, {}), steps,
                                                  tile.row / block_m, cdiv(p.m, block_m));
    Loop::template prefetch<typename Stage::Right>(Operands::rows_of_a(p, tile, {}), steps,
                                                   tile.column / block_n, cdiv(p.n, block_n));
  }

  static PYHIP_DEVICE void produce(const Arguments& p, Ring& ring, TileOfC tile, Steps steps,
                                   i32 warp) {
    typename Loop::Cursor at;
    if constexpr (helper_warps > 0) {
      if (warp > 0) {
        wait_for_previous_kernel();
        Operands::help(p, ring, at, tile, steps, warp - 1);
        return finish_copies();
      }
    }
    if (!elect_one()) return;
    wait_for_previous_kernel();
    Loop::load(ring, at, Operands::rows_of_b(p, tile, {}), Operands::rows_of_a(p, tile, {}), steps);
    let_next_kernel_start();
  }

  template <class Store>
  static PYHIP_DEVICE void consume(const Arguments& p, Ring& ring, Terms& terms, TileOfC tile,
                                   Steps steps, i32 warp, const Store& store) {
    const auto output = swapped_output<Operands>(p, tile, terms);
    typename Loop::Cursor at;
    Accumulator<block_m, typename Operands::Sum> accumulator{};
    Operands::template multiply<Loop, true>(p, ring, at, warp, steps, accumulator, [] {});
    store(accumulator, output);
  }
};

template <class Config, class Operands>
using SwappedGemm = SwappedKernel<Config, SwappedProduct<Config, Operands>>;

}  // namespace pyhip_aot::device::hopper
