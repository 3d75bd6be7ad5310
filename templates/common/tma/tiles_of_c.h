// Which tiles of a matrix product a block has.
#pragma once

#include "common/tma/scheduler.h"

namespace pyhip_aot::device::hopper {

// A block's place in its cluster. Ranks run down m first.
template <class Config>
struct ClusterPlace {
  static PYHIP_DEVICE i32 down() { return Config::cluster_m == 1 ? 0 : cluster_rank() % 2; }
  static PYHIP_DEVICE i32 across() {
    return Config::cluster_n == 1 ? 0 : cluster_rank() / Config::cluster_m;
  }
};

// A block's tiles, one after another. A batch is scheduled as one tall matrix, each member padded
// to whole tiles.
template <class Config, class Operands>
class TilesOfMatrix {
  using Arguments = typename Config::Arguments;
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n;
  static constexpr i32 tile_m = Config::cluster_m * block_m, tile_n = Config::cluster_n * block_n;

 public:
  PYHIP_DEVICE explicit TilesOfMatrix(const Arguments& p) : p_(p), order_(rows(p), p.n) {}

  PYHIP_DEVICE bool has_tile() const { return order_.has_tile(); }
  PYHIP_DEVICE void advance() { order_.advance(); }

  PYHIP_DEVICE TileOfC tile() const {
    const Corner cluster = order_.corner();
    TileOfC tile{cluster.row + ClusterPlace<Config>::down() * block_m,
                 cluster.column + ClusterPlace<Config>::across() * block_n};
    if constexpr (Operands::has_batch) {
      if (p_.batch > 1)
        tile = {tile.row % member_rows(p_), tile.column, tile.row / member_rows(p_)};
    }
    tile.row = moved_inside(tile.row, block_m, p_.m, Operands::row_alignment);
    if constexpr (!Operands::has_column_blocks)
      tile.column = moved_inside(tile.column, block_n, p_.n, 8);
    return tile;
  }

 private:
  static PYHIP_DEVICE i32 member_rows(const Arguments& p) { return cdiv(p.m, tile_m) * tile_m; }

  static PYHIP_DEVICE i32 rows(const Arguments& p) {
    if constexpr (Operands::has_batch) return p.batch * member_rows(p);
    return p.m;
  }

  const Arguments& p_;
  BandScheduler<tile_m, tile_n> order_;
};

// The tiles of a matrix product, one to a cluster.
template <class Config, i32 row_alignment = 1>
struct TilesOfGrid {
  static PYHIP_DEVICE TileOfC tile(const typename Config::Arguments& p) {
    return {moved_inside(block_y() * Config::block_m, Config::block_m, p.m, row_alignment),
            cluster_x() * Config::block_n, block_z()};
  }

  static PYHIP_DEVICE bool is_empty(TileOfC /*tile*/) { return false; }
};

}  // namespace pyhip_aot::device::hopper
