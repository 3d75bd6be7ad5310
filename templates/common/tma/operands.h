// The policy that an op gives to a PersistentGemm or a SwappedGemm, but for how it multiplies:
//
//   Tile<rows, sharers>, Stage<Left, Right>    what a step holds in shared memory
//   rows_of_a(), rows_of_b()                   where TMA finds it
//   helper_warps, help()                       more warps, which copy the rest
//   Sum                                        f32 or i32
//   scales_rows                                whether the sums still lack Finish::row_scale()
//   sums_twice                                 whether each step is summed apart, and then added
//   finish()                                   c, and what is done to its sums
//   has_batch
//   has_column_blocks                          whether a tile must start on a multiple of its width
//   row_alignment                              of a tile's first row
#pragma once

#include "common/tma/loading.h"

namespace pyhip_aot::device::hopper {

// A product of two row-major matrices, for an op to extend.
template <class Config, class T, i32 depth = Config::block_k>
struct TiledOperands {
  using Arguments = typename Config::Arguments;
  template <i32 rows, i32 sharers>
  using Tile = SwizzledTile<T, rows, depth, sharers>;
  template <class Left, class Right>
  using Stage = OperandStage<Left, Right>;
  using Sum = Either<is_same<T, i8>, i32, f32>;
  static constexpr bool has_batch = false, sums_twice = false, has_column_blocks = false;
  static constexpr bool scales_rows = is_same<T, i8>;
  static constexpr i32 helper_warps = 0, row_alignment = 1;

  static PYHIP_DEVICE OperandRows rows_of_a(const Arguments& p, TileOfC tile, Sharers among) {
    return {p.a, tile.row, among, p.m};
  }

  static PYHIP_DEVICE OperandRows rows_of_b(const Arguments& p, TileOfC tile, Sharers among) {
    return {p.b, tile.column, among};
  }
};

}  // namespace pyhip_aot::device::hopper
