// GEMM with 4-bit weights on Hopper. It computes c transposed, since only wgmma's 64-row operand
// can come from the registers in which the weights are decoded. A cluster splits K.
#pragma once

#include "common/hopper/packed_main_loop.h"
#include "common/hopper/swapped_kernel.h"
#include "common/tma/swapped_output.h"

namespace pyhip_aot::device::hopper {

// What an op's policy extends. It adds its Format, and terms(arguments), the format's Source. With
// `activation_warps`, those fill a stage's activations in produce(), and TMA does not.
struct PackedOperands {
  static constexpr bool is_plain = false, is_shuffled = false;
  static constexpr i32 activation_warps = 0, activation_arrivals = 0;

  template <class Format, i32 width, class RowOf, class Terms>
  static PYHIP_DEVICE PackedLoop<Format, width> loop(const typename Format::Source& source,
                                                     const RowOf& row_of, Terms& terms, i32 warp) {
    return {terms.of_weights[warp], source, row_of};
  }

  template <class Arguments>
  static PYHIP_DEVICE Finish finish(const Arguments& p) {
    return {output_of(p)};
  }
};

template <class Config, class Operands>
struct PackedProduct : TilesOfGrid<Config> {
  using Arguments = typename Config::Arguments;
  using Format = typename Operands::Format;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n,
                       depth = Config::block_k;
  using Stage = PackedStage<typename Format::Value, block_m, block_n, depth, Operands::is_shuffled>;
  using Ring = Pipeline<Stage, Config::stages>;
  static constexpr bool loads_activations = Operands::activation_warps == 0;
  static constexpr bool trades_registers =
      block_n == 128 && block_m * (Format::scales_sums ? 2 : 1) > 192;
  static constexpr i32 helper_warps = trades_registers ? 3 : Operands::activation_warps;
  static constexpr i32 helper_arrivals = Operands::activation_arrivals;

  struct AllTerms {
    SharedBatch<Format> of_weights[block_n / warp_rows];
    SharedTerms<block_n> of_output;
  };
  using Terms = Either<Operands::is_plain, NoShared, AllTerms>;

  static PYHIP_DEVICE void prefetch(const Arguments& p, TileOfC tile, Steps steps) {
    if constexpr (loads_activations) prefetch_descriptor(p.a);
    prefetch_descriptor(p.b);
    // Blocks that read the same weights take turns.
    const i32 end = min(steps.end, steps.first + p.early_steps);
    const i32 turns = cdiv(p.m, block_m);
    PYHIP_NO_UNROLL
    for (i32 step = steps.first + block_y(); step < end; step += turns)
      tma_prefetch(p.b, codes_at(tile, step));
  }

  static PYHIP_DEVICE void produce(const Arguments& p, Ring& ring, TileOfC tile, Steps steps,
                                   i32 warp) {
    if (warp == 0) {
      if (elect_one()) load(p, ring, tile, steps);
    } else if constexpr (!loads_activations) {
      Operands::produce(p, ring, tile.row, steps, warp - 1);
    }
  }

  template <class Store>
  static PYHIP_DEVICE void consume(const Arguments& p, Ring& ring, Terms& terms, TileOfC tile,
                                   Steps steps, i32 warp, const Store& store) {
    // Rows past n are not stored, so the last row's terms will do.
    const auto row_of = [&](i32 i) { return min(tile.column + warp_rows * warp + i, p.n - 1); };
    auto loop = Operands::template loop<Format, block_m>(Operands::terms(p), row_of, terms, warp);
    const i32 first_span = steps.first * (depth / Format::span);
    loop.prefetch(first_span);
    wait_for_previous_kernel();
    loop.start(first_span);
    const auto output = output_at(p, {tile.row, tile.column}, terms);
    typename Ring::Cursor at;
    store(loop.multiply(ring, at, steps, warp), output);
  }

 private:
  // The map of shuffled weights has a row of 8-byte elements for each band of 16.
  static PYHIP_DEVICE Corner codes_at(TileOfC tile, i32 step) {
    if constexpr (Operands::is_shuffled) return {tile.column / 16, step * depth};
    return {tile.column, step * (depth / 2)};
  }

  static PYHIP_DEVICE void load(const Arguments& p, Ring& ring, TileOfC tile, Steps steps) {
    typename Ring::Cursor at;
    wait_for_previous_kernel();
    for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
      Stage& stage = ring.wait_until_free(at);
      MBarrier& filled = ring.filled(at);
      filled.arrive_expecting(sizeof(stage.codes) +
                              (loads_activations ? stage.activations.expect(p.m) : 0));
      tma_load(stage.codes, p.b, codes_at(tile, step), filled);
      if constexpr (loads_activations)
        stage.activations.load(p.a, {tile.row, step * depth}, filled);
    }
    let_next_kernel_start();
  }

  static PYHIP_DEVICE auto output_at(const Arguments& p, Corner corner, Terms& terms) {
    if constexpr (Operands::is_plain) {
      return SwappedOutput<bf16>(static_cast<bf16*>(p.c), p.ldc, p.m, p.n, corner);
    } else {
      return FinishingOutput<block_n>(Operands::finish(p), corner, terms.of_output);
    }
  }
};

template <class Config, class Operands>
using PackedGemm = SwappedKernel<Config, PackedProduct<Config, Operands>>;

}  // namespace pyhip_aot::device::hopper
