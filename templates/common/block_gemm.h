// c = a * b^T through shared memory, for any atom and pair of loaders.
#pragma once

#include "common/accumulator.h"
#include "common/epilogue.h"
#include "common/pipeline.h"
#include "common/tile_order.h"

namespace pyhip_aot::device {

// Config gives block_m, block_n, block_k, waves_m, waves_n and stages.
template <class Config, class Atom, class LoaderA, class LoaderB, bool async_copy = false>
class BlockGemm {
  static_assert(Config::threads == Config::waves_m * Config::waves_n * wave_size);
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  using Pipeline =
      typename PipelineFor<async_copy>::template Type<LoaderA, LoaderB, Config::stages>;
  using A = typename LoaderA::Source;
  using B = typename LoaderB::Source;

 public:
  struct Shared {
    typename Pipeline::Shared stages;
  };

  // One tile a block. Block (x, y) sums the y-th `k_per_split` of k into the y-th of the matrices
  // that are stacked at c.
  template <class T>
  static PYHIP_DEVICE void run_split(Shared& shared, const A& a, const B& b, Matrix<T> c,
                                     i32 k_per_split) {
    const TileOrder<u32> tiles(cdiv(c.rows, block_m), cdiv(c.columns, block_n));
    c.data += block_y() * c.stride * c.rows;
    run_tile(shared, a, b, c, tiles[block_x()], block_y() * k_per_split, k_per_split);
  }

  // Every tile, shared among a grid of `blocks`.
  template <class T>
  static PYHIP_DEVICE void run_looped(Shared& shared, const A& a, const B& b, const Matrix<T>& c,
                                      i32 blocks) {
    const TileOrder<u64> tiles(cdiv(c.rows, block_m), cdiv(c.columns, block_n));
    for (u64 index = block_x(); index < tiles.count(); index += blocks) {
      run_tile(shared, a, b, c, tiles[index], 0, a.columns);
    }
  }

 private:
  template <class T>
  static PYHIP_DEVICE void run_tile(Shared& shared, const A& a, const B& b, const Matrix<T>& c,
                                    Place tile, i32 first_k, i32 depth) {
    const i32 row = static_cast<i32>(tile.row) * block_m;
    const i32 column = static_cast<i32>(tile.column) * block_n;
    const A a_band = a.block(row, first_k, block_m, depth);
    const B b_band = b.block(column, first_k, block_n, depth);

    Accumulator<Atom, block_m, block_n, Config::waves_m, Config::waves_n> sums;
    Pipeline pipeline(shared.stages, a_band, b_band);
    PYHIP_NO_UNROLL
    for (i32 left = a_band.columns; left > 0; left -= Config::block_k) {
      const auto& stage = pipeline.next();
      mma(sums, stage.a, stage.b);
    }
    pipeline.finish();
    store_sums(sums, c.block(row, column, block_m, block_n));
  }
};

}  // namespace pyhip_aot::device
