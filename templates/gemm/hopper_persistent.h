// GEMM for large m on Hopper. Each block stays for many tiles: one warp loads with TMA, and a
// warpgroup for each 64 rows multiplies and stores. A cluster shares its operands by multicast.
#pragma once

#include "common/hopper/main_loop.h"
#include "common/hopper/tma_epilogue.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::gemm {

template <class Config>
class WgmmaPersistent {
  using T = Element<Config::dtype>;
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 block_k = Config::block_k;
  static constexpr i32 cluster_m = Config::cluster_m, cluster_n = Config::cluster_n;
  static constexpr i32 consumer_warps = block_m / 16;

  using Stage = hopper::OperandStage<hopper::SwizzledTile<T, block_m, block_k, cluster_n>,
                                     hopper::SwizzledTile<T, block_n, block_k, cluster_m>>;
  using Loop = hopper::MainLoop<Stage, Config::stages, cluster_m * cluster_n>;
  using Epilogue = hopper::TmaEpilogue<T, block_n>;
  using Scheduler = hopper::BandScheduler<cluster_m * block_m, cluster_n * block_n>;
  static_assert((block_m == 64 || block_m == 128) && cluster_m <= 2 && cluster_n <= 2);

  // The widest tiles need more registers than an even share. Only a whole warpgroup can give any
  // up.
  static constexpr bool trades_registers = block_m == 128 && block_n > 160;
  static_assert(Config::threads == (consumer_warps + (trades_registers ? 4 : 1)) * wave_size);

 public:
  struct Shared {
    typename Loop::Ring ring;
    typename Epilogue::Buffers staging[consumer_warps];
  };

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    const i32 warp = wave_id();
    if (warp == 0 && hopper::elect_one()) {
      shared.ring.init(1, consumer_warps);
      hopper::publish_barriers();
      hopper::prefetch_descriptor(arguments.c);
    }
    if (warp == consumer_warps && hopper::elect_one()) prefetch(arguments);
    barrier();
    if constexpr (cluster_m * cluster_n > 1) {
      hopper::cluster_arrive();
      hopper::cluster_wait();
    }

    if (warp < consumer_warps) {
      if constexpr (trades_registers) hopper::raise_registers<232>();
      consume(arguments, shared, warp);
    } else {
      if constexpr (trades_registers) hopper::lower_registers<40>();
      if (warp == consumer_warps && hopper::elect_one()) produce(arguments, shared);
    }
  }

 private:
  static PYHIP_DEVICE void prefetch(const Arguments& arguments) {
    constexpr i32 tile_m = cluster_m * block_m, tile_n = cluster_n * block_n;
    const hopper::Corner tile = corner(Scheduler(arguments.m, arguments.n));
    Loop::template prefetch<typename Stage::Left>(rows_of_a(arguments, tile), steps(arguments),
                                                  tile.column / tile_n, cdiv(arguments.n, tile_n));
    Loop::template prefetch<typename Stage::Right>(rows_of_b(arguments, tile), steps(arguments),
                                                   tile.row / tile_m, cdiv(arguments.m, tile_m));
  }

  static PYHIP_DEVICE void produce(const Arguments& arguments, Shared& shared) {
    typename Loop::Cursor at;
    for (Scheduler tiles(arguments.m, arguments.n); tiles.has_tile(); tiles.advance()) {
      const hopper::Corner tile = corner(tiles);
      hopper::wait_for_previous_kernel();  // late, so that the first corner is worked out by then
      Loop::load(shared.ring, at, rows_of_a(arguments, tile), rows_of_b(arguments, tile),
                 steps(arguments));
    }
    hopper::let_next_kernel_start();
    shared.ring.drain(at);
  }

  // Its stores follow the producer's loads, and so the end of the previous kernel.
  static PYHIP_DEVICE void consume(const Arguments& arguments, Shared& shared, i32 warp) {
    typename Loop::Cursor at;
    hopper::Accumulator<block_n> accumulator{};
    Epilogue epilogue(shared.staging[warp], arguments.c);
    for (Scheduler tiles(arguments.m, arguments.n); tiles.has_tile(); tiles.advance()) {
      const hopper::Corner tile = corner(tiles);
      Loop::multiply(shared.ring, at, warp / hopper::warpgroup_warps, steps(arguments), accumulator,
                     [&] { epilogue.advance(); });
      epilogue.take(accumulator, {tile.row + 16 * warp, tile.column});
    }
    epilogue.finish();
  }

  static PYHIP_DEVICE hopper::Steps steps(const Arguments& arguments) {
    return {0, cdiv(arguments.k, block_k)};
  }

  // Ranks run down m first.
  static PYHIP_DEVICE i32 rank_m() { return cluster_m == 1 ? 0 : hopper::cluster_rank() % 2; }
  static PYHIP_DEVICE i32 rank_n() {
    return cluster_n == 1 ? 0 : hopper::cluster_rank() / cluster_m;
  }

  static PYHIP_DEVICE hopper::Corner corner(const Scheduler& tiles) {
    const hopper::Corner cluster = tiles.corner();
    return {cluster.row + rank_m() * block_m, cluster.column + rank_n() * block_n};
  }

  static PYHIP_DEVICE hopper::OperandRows rows_of_a(const Arguments& arguments,
                                                    hopper::Corner tile) {
    return {arguments.a, tile.row, {rank_n(), static_cast<u16>((1 | 1 << cluster_m) << rank_m())}};
  }

  static PYHIP_DEVICE hopper::OperandRows rows_of_b(const Arguments& arguments,
                                                    hopper::Corner tile) {
    return {arguments.b, tile.column, {rank_m(), static_cast<u16>(3 << cluster_m * rank_n())}};
  }
};

}  // namespace pyhip_aot::device::gemm
