// c = a * b^T through shared memory, for any atom, pair of loaders and schedule.
#pragma once

#include "common/output.h"
#include "common/schedule.h"
#include "common/tile_order.h"

namespace pyhip_aot::device {

// What multiplies the finished sums of the tile at a corner, where nothing does.
struct NoScales {
  template <class Sums>
  PYHIP_DEVICE void apply(Sums& /*sums*/, Place /*corner*/) const {}
};

template <class Policy>
struct GemmProblem {
  typename Policy::LoaderA::Source a;
  typename Policy::LoaderB::Source b;
  Output c;
  typename Policy::Scales scales;
};

// A policy gives the Atom, LoaderA and LoaderB, and the `usual_output` dtype. Config gives block_m,
// block_n, block_k, waves_m, waves_n and stages.
template <class Config, class Policy, bool async_copy, class Schedule = InOrder>
class BlockGemm {
  static_assert(Config::threads == Config::waves_m * Config::waves_n * wave_size);
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  using LoaderA = typename Policy::LoaderA;
  using LoaderB = typename Policy::LoaderB;
  using Pipeline = typename Schedule::template Pipeline<Config, LoaderA, LoaderB, async_copy>;

 public:
  using Sums =
      Accumulator<typename Policy::Atom, block_m, block_n, Config::waves_m, Config::waves_n>;

  struct Shared {
    typename Pipeline::Shared stages;
  };

  using Problem = GemmProblem<Policy>;

  // One tile a block. Block (x, y) sums the y-th `k_per_split` of k into the y-th of the matrices
  // that are stacked at c.
  static PYHIP_DEVICE void run_split(Shared& shared, Problem problem, i32 k_per_split) {
    const TileOrder<u32> tiles(cdiv(problem.c.rows, block_m), cdiv(problem.c.columns, block_n));
    problem.c = problem.c.moved(block_y() * problem.c.stride * problem.c.rows, 0);
    run_tile(shared, problem, tiles[block_x()], block_y() * k_per_split, k_per_split);
  }

  // Tile number `index` of a product, over all of k.
  static PYHIP_DEVICE void run_whole(Shared& shared, const Problem& problem, u64 index) {
    const TileOrder<u64> tiles(cdiv(problem.c.rows, block_m), cdiv(problem.c.columns, block_n));
    run_tile(shared, problem, tiles[index], 0, problem.a.columns);
  }

  // The scaled sums of the tile at (row, column), over `depth` of k.
  static PYHIP_DEVICE Sums sum_tile(Shared& shared, const Problem& problem, i32 row, i32 column,
                                    i32 first_k, i32 depth) {
    const auto a_band = problem.a.block(row, first_k, block_m, depth);
    const auto b_band = problem.b.block(column, first_k, block_n, depth);

    Sums sums;
    Pipeline pipeline(shared.stages, a_band, b_band);
    Schedule::template run<Config::block_k>(sums, pipeline, a_band.columns);
    problem.scales.apply(sums, {static_cast<u32>(row), static_cast<u32>(column)});
    return sums;
  }

 private:
  static PYHIP_DEVICE void run_tile(Shared& shared, const Problem& problem, Place tile, i32 first_k,
                                    i32 depth) {
    const i32 row = static_cast<i32>(tile.row) * block_m;
    const i32 column = static_cast<i32>(tile.column) * block_n;
    const Sums sums = sum_tile(shared, problem, row, column, first_k, depth);
    problem.c.block(row, column, block_m, block_n).template take<Policy::usual_output>(sums);
  }
};

// The two kernels of every GEMM op. Policy<Config, is_aligned> also has problem(arguments, batch).

// For aligned rows: a block for each tile, split of k and product of the batch.
template <class Config, template <class, bool> class PolicyFor, class Schedule = InOrder>
struct TiledGemm {
  using Policy = PolicyFor<Config, true>;
  using Gemm = BlockGemm<Config, Policy, Config::async_copy != 0, Schedule>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    Gemm::run_split(shared, Policy::template problem<typename Gemm::Problem>(p, block_z()),
                    p.k_per_split);
  }
};

// For anything. The grid is folded, since no one axis need hold every tile of every product.
template <class Config, template <class, bool> class PolicyFor, class Schedule = InOrder>
struct GeneralGemm {
  using Policy = PolicyFor<Config, false>;
  using Gemm = BlockGemm<Config, Policy, false, Schedule>;
  using Shared = typename Gemm::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const u64 tiles =
        u64{static_cast<u32>(cdiv(p.m, Config::block_m))} * cdiv(p.n, Config::block_n);
    const u64 index = static_cast<u64>(block_y()) * p.grid_width + block_x();
    if (index < static_cast<u64>(p.tiles)) {
      Gemm::run_whole(shared, Policy::template problem<typename Gemm::Problem>(p, index / tiles),
                      index % tiles);
    }
  }
};

}  // namespace pyhip_aot::device
