// Which tile, and which part of K, a block works on.
#pragma once

#include "prelude/tma.h"

namespace pyhip_aot::device::hopper {

// A range of K, in steps of a tile's depth.
struct Steps {
  i32 first;
  i32 end;
};

// Where a block's tile of c starts, in one member of a batch.
struct TileOfC {
  i32 row = 0;
  i32 column = 0;
  i32 member = 0;
};

// TMA is slow to fill what lies outside a tensor. So the last tile overlaps its neighbour, and both
// store the same bits there. A box must start on 16 bytes.
PYHIP_DEVICE i32 moved_inside(i32 first, i32 size, i32 extent, i32 alignment = 1) {
  return min(first, max(extent - size + alignment - 1, 0) & -alignment);
}

// As a kernel's split_k: however many blocks the launch gives a cluster, up to 8.
inline constexpr i32 any_split = 0;

template <i32 split_k>
PYHIP_DEVICE i32 blocks_that_split() {
  return split_k == any_split ? blocks_in_cluster() : split_k;
}

// This block's share when a cluster divides the steps. Shares differ by one at most.
template <i32 split_k>
PYHIP_DEVICE Steps split_steps(i32 steps) {
  const i32 rank = split_k == 1 ? 0 : cluster_rank();
  const i32 splits = blocks_that_split<split_k>();
  return {steps * rank / splits, steps * (rank + 1) / splits};
}

// Deals tiles of c to the clusters of a persistent grid, of any size. They go down a band of rows
// before they go across, so the tiles in flight form a near square and share their operands in L2.
template <i32 tile_m, i32 tile_n>
class BandScheduler {
 public:
  PYHIP_DEVICE BandScheduler(i32 m, i32 n)
      : tiles_m_(cdiv(m, tile_m)), tiles_n_(cdiv(n, tile_n)), index_(cluster_x()) {}

  PYHIP_DEVICE bool has_tile() const { return index_ < tiles_m_ * tiles_n_; }
  PYHIP_DEVICE void advance() { index_ += clusters_in_x(); }

  PYHIP_DEVICE Corner corner() const {
    const i32 band = index_ / (band_tiles * tiles_n_);
    const i32 within = index_ % (band_tiles * tiles_n_);
    const i32 height = min(i32{band_tiles}, tiles_m_ - band * band_tiles);
    // Odd bands run backwards, starting on the columns that are still in L2.
    const i32 across = band % 2 == 0 ? within / height : tiles_n_ - 1 - within / height;
    return {(band * band_tiles + within % height) * tile_m, across * tile_n};
  }

 private:
  static constexpr i32 band_tiles = 2048 / tile_m;

  i32 tiles_m_;
  i32 tiles_n_;
  i32 index_;
};

}  // namespace pyhip_aot::device::hopper
