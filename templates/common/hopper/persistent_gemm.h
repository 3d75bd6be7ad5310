// GEMM for large m on Hopper. Each block stays for many tiles: one warp loads with TMA, and a
// warpgroup for each 64 rows multiplies and stores. A cluster shares its operands by multicast.
#pragma once

#include "common/hopper/operands.h"
#include "common/hopper/tile_writers.h"

namespace pyhip_aot::device::hopper {

template <class Config, class Operands,
          class Writer =
              Either<Operands::is_plain, PlainWriter<Config>, FinishingWriter<Config, Operands>>>
class PersistentGemm {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 cluster_m = Config::cluster_m, cluster_n = Config::cluster_n;
  static constexpr i32 tile_m = cluster_m * block_m, tile_n = cluster_n * block_n;
  static constexpr i32 consumer_warps = block_m / warp_rows;
  static constexpr i32 helper_warps = Operands::has_helper ? 1 : 0;

  using Stage =
      typename Operands::template Stage<typename Operands::template Tile<block_m, cluster_n>,
                                        typename Operands::template Tile<block_n, cluster_m>>;
  using Loop = MainLoop<Stage, Config::stages, cluster_m * cluster_n>;
  using Scheduler = BandScheduler<tile_m, tile_n>;
  static_assert((block_m == 64 || block_m == 128) && cluster_m <= 2 && cluster_n <= 2);

  // The widest tiles need more registers than an even share. Only a whole warpgroup can give any
  // up.
  static constexpr bool trades_registers =
      block_m == 128 && block_n > (Operands::is_plain ? 160 : 96);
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
      if constexpr (trades_registers) raise_registers<232>();
      consume(arguments, shared, warp);
    } else {
      if constexpr (trades_registers) lower_registers<40>();
      if (warp == consumer_warps && elect_one()) produce(arguments, shared);
      if constexpr (Operands::has_helper) {
        if (warp == consumer_warps + 1) help(arguments, shared);
      }
    }
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& arguments) {
    const TileOfC tile = own_tile(arguments, schedule(arguments));
    Loop::template prefetch<typename Stage::Left>(rows_of_a(arguments, tile), steps(arguments),
                                                  tile.column / tile_n, cdiv(arguments.n, tile_n));
    Loop::template prefetch<typename Stage::Right>(rows_of_b(arguments, tile), steps(arguments),
                                                   tile.row / tile_m, cdiv(arguments.m, tile_m));
  }

  static PYHIP_DEVICE void produce(const Arguments& arguments, Shared& shared) {
    typename Loop::Cursor at;
    for (Scheduler tiles = schedule(arguments); tiles.has_tile(); tiles.advance()) {
      const TileOfC tile = own_tile(arguments, tiles);
      wait_for_previous_kernel();  // late, so that the first corner is worked out by then
      Loop::load(shared.ring, at, rows_of_a(arguments, tile), rows_of_b(arguments, tile),
                 steps(arguments));
    }
    let_next_kernel_start();
    shared.ring.drain(at);
  }

  static PYHIP_DEVICE void help(const Arguments& arguments, Shared& shared) {
    typename Loop::Cursor at;
    wait_for_previous_kernel();
    for (Scheduler tiles = schedule(arguments); tiles.has_tile(); tiles.advance()) {
      Operands::help(arguments, shared.ring, at, own_tile(arguments, tiles), steps(arguments));
    }
    finish_copies();
  }

  static PYHIP_DEVICE void consume(const Arguments& arguments, Shared& shared, i32 warp) {
    typename Loop::Cursor at;
    Accumulator<block_n, typename Operands::Sum> accumulator{};
    Writer writer(arguments, shared.writer, warp);
    for (Scheduler tiles = schedule(arguments); tiles.has_tile(); tiles.advance()) {
      const TileOfC tile = own_tile(arguments, tiles);
      const auto own_rows = [&] {
        return TileOfC{tile.row + warp_rows * warp, tile.column, tile.member};
      };
      writer.begin(own_rows());
      Operands::template multiply<Loop, false>(arguments, shared.ring, at, warp, steps(arguments),
                                               accumulator, [&] { writer.advance(); });
      writer.take(accumulator, own_rows());
    }
    writer.finish();
  }

  static PYHIP_DEVICE Steps steps(const Arguments& arguments) {
    return {0, cdiv(arguments.k, Loop::depth)};
  }

  // A batch is scheduled as one tall matrix, each member padded to whole tiles.
  static PYHIP_DEVICE i32 member_rows(const Arguments& arguments) {
    return cdiv(arguments.m, tile_m) * tile_m;
  }

  static PYHIP_DEVICE Scheduler schedule(const Arguments& arguments) {
    if constexpr (Operands::has_batch) {
      return {arguments.batch * member_rows(arguments), arguments.n};
    } else {
      return {arguments.m, arguments.n};
    }
  }

  static PYHIP_DEVICE TileOfC own_tile(const Arguments& arguments, const Scheduler& tiles) {
    const Corner cluster = tiles.corner();
    TileOfC tile{cluster.row + rank_m() * block_m, cluster.column + rank_n() * block_n};
    if constexpr (Operands::has_batch)
      tile = {tile.row % member_rows(arguments), tile.column, tile.row / member_rows(arguments)};
    tile.row = moved_inside(tile.row, block_m, arguments.m, Operands::row_alignment);
    if constexpr (!Operands::has_column_blocks)
      tile.column = moved_inside(tile.column, block_n, arguments.n, 8);
    return tile;
  }

  // To spare TMA from filling what lies outside a tensor, the last tile overlaps its neighbour,
  // and both store the same bits there. A box must start on 16 bytes.
  static PYHIP_DEVICE i32 moved_inside(i32 first, i32 size, i32 extent, i32 alignment) {
    return min(first, max(extent - size + alignment - 1, 0) & -alignment);
  }

  // Ranks run down m first.
  static PYHIP_DEVICE i32 rank_m() { return cluster_m == 1 ? 0 : cluster_rank() % 2; }
  static PYHIP_DEVICE i32 rank_n() { return cluster_n == 1 ? 0 : cluster_rank() / cluster_m; }

  static PYHIP_DEVICE auto rows_of_a(const Arguments& arguments, TileOfC tile) {
    return Operands::rows_of_a(arguments, tile,
                               {rank_n(), static_cast<u16>((1 | 1 << cluster_m) << rank_m())});
  }

  static PYHIP_DEVICE auto rows_of_b(const Arguments& arguments, TileOfC tile) {
    return Operands::rows_of_b(arguments, tile,
                               {rank_m(), static_cast<u16>(3 << cluster_m * rank_n())});
  }
};

}  // namespace pyhip_aot::device::hopper
