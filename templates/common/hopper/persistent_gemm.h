// GEMM for large m on Hopper. Each block stays for many tiles: one warp loads with TMA, and a
// warpgroup for each 64 rows multiplies and stores. A cluster shares its operands by multicast.
#pragma once

#include "common/hopper/operands.h"
#include "common/tma/tile_writers.h"
#include "common/tma/tiles_of_c.h"

namespace pyhip_aot::device::hopper {

template <class Config, class Operands, class Writer = FinishingWriter<Config, Operands>,
          class Tiles = TilesOfMatrix<Config, Operands>>
class PersistentGemm {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 cluster_m = Config::cluster_m, cluster_n = Config::cluster_n;
  static constexpr i32 tile_m = cluster_m * block_m, tile_n = cluster_n * block_n;
  static constexpr i32 consumer_warps = block_m / warp_rows;
  static constexpr i32 helper_warps = Operands::helper_warps;

  using Stage =
      typename Operands::template Stage<typename Operands::template Tile<block_m, cluster_n>,
                                        typename Operands::template Tile<block_n, cluster_m>>;
  using Loop = MainLoop<Stage, Config::stages, cluster_m * cluster_n>;
  using Place = ClusterPlace<Config>;
  static_assert((block_m == 64 || block_m == 128) && cluster_m <= 2 && cluster_n <= 2);

  // The widest tiles need more registers than an even share. Only a whole warpgroup can give any
  // up.
  static constexpr bool trades_registers = block_m == 128 && block_n > 96;
  static constexpr i32 spared_registers = helper_warps > 1 ? 8 : 0;  // by each consumer
  static_assert(Config::threads ==
                (consumer_warps + (trades_registers ? 4 : 1 + helper_warps)) * wave_size);

 public:
  struct Shared {
    typename Loop::Ring ring;
    typename Writer::Shared writer;
  };

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    const i32 warp = uniform_wave_id();
    if (warp == 0 && elect_one()) {
      shared.ring.init(1 + helper_warps * wave_size, consumer_warps);
      publish_barriers();
      Writer::prefetch(arguments);
    }
    if (warp == consumer_warps && elect_one()) prefetch(arguments);
    barrier();
    if constexpr (cluster_m * cluster_n > 1) {
      cluster_arrive();
      cluster_wait();
    }

    if (warp < consumer_warps) {
      if constexpr (trades_registers) raise_registers<232 - spared_registers>();
      consume(arguments, shared, warp);
    } else {
      if constexpr (trades_registers) lower_registers<40 + 2 * spared_registers>();
      if (warp == consumer_warps && elect_one()) produce(arguments, shared);
      if constexpr (helper_warps > 0) {
        const i32 helper = warp - consumer_warps - 1;
        if (helper >= 0 && helper < helper_warps) help(arguments, shared, helper);
      }
    }
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& arguments) {
    const Tiles tiles(arguments);
    if (!tiles.has_tile()) return;
    const auto tile = tiles.tile();
    Loop::template prefetch<typename Stage::Left>(rows_of_a(arguments, tile), steps(arguments),
                                                  tile.column / tile_n, cdiv(arguments.n, tile_n));
    Loop::template prefetch<typename Stage::Right>(rows_of_b(arguments, tile), steps(arguments),
                                                   tile.row / tile_m, cdiv(arguments.m, tile_m));
  }

  static PYHIP_DEVICE void produce(const Arguments& arguments, Shared& shared) {
    typename Loop::Cursor at;
    for (Tiles tiles(arguments); tiles.has_tile(); tiles.advance()) {
      const auto tile = tiles.tile();
      wait_for_previous_kernel();  // late, so that the first corner is worked out by then
      Loop::load(shared.ring, at, rows_of_a(arguments, tile), rows_of_b(arguments, tile),
                 steps(arguments));
    }
    let_next_kernel_start();
    if constexpr (cluster_m * cluster_n > 1) shared.ring.drain(at);
  }

  static PYHIP_DEVICE void help(const Arguments& arguments, Shared& shared, i32 helper) {
    typename Loop::Cursor at;
    wait_for_previous_kernel();
    for (Tiles tiles(arguments); tiles.has_tile(); tiles.advance()) {
      Operands::help(arguments, shared.ring, at, tiles.tile(), steps(arguments), helper);
    }
    finish_copies();
  }

  static PYHIP_DEVICE void consume(const Arguments& arguments, Shared& shared, i32 warp) {
    typename Loop::Cursor at;
    Accumulator<block_n, typename Operands::Sum> accumulator{};
    Writer writer(arguments, shared.writer, warp);
    for (Tiles tiles(arguments); tiles.has_tile(); tiles.advance()) {
      auto own_rows = tiles.tile();
      own_rows.row += warp_rows * warp;
      writer.begin(own_rows);
      Operands::template multiply<Loop, false>(arguments, shared.ring, at, warp, steps(arguments),
                                               accumulator, [&] { writer.advance(); });
      writer.take(accumulator, own_rows);
    }
    writer.finish();
  }

  static PYHIP_DEVICE Steps steps(const Arguments& arguments) {
    return {0, cdiv(arguments.k, Loop::depth)};
  }

  static PYHIP_DEVICE auto rows_of_a(const Arguments& arguments, TileOfC tile) {
    return Operands::rows_of_a(
        arguments, tile,
        {Place::across(), static_cast<u16>((1 | 1 << cluster_m) << Place::down())});
  }

  static PYHIP_DEVICE auto rows_of_b(const Arguments& arguments, TileOfC tile) {
    return Operands::rows_of_b(arguments, tile,
                               {Place::down(), static_cast<u16>(3 << cluster_m * Place::across())});
  }
};

}  // namespace pyhip_aot::device::hopper
