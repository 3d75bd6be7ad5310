// How the scales of FP8 operands enter a GEMM: for each 128 of k, or once at the end.
#pragma once

#include "common/accumulator.h"
#include "common/loader.h"

namespace pyhip_aot::device::fp8 {

inline constexpr i32 block_values = 128;

// `group` rows share a row of scales.
template <i32 group>
struct ScaledMatrix {
  Matrix<const u8> codes;
  Matrix<const f32> scales;
  i32 columns = codes.columns;

  PYHIP_DEVICE ScaledMatrix block(i32 row, i32 column, i32 height, i32 width) const {
    return {codes.block(row, column, height, width),
            scales.block(row / group, column / block_values, cdiv(height, group),
                         cdiv(width, block_values))};
  }
};

template <class Codes, class Scales, i32 group>
struct ScaledTile {
  static constexpr u32 columns = Codes::columns;

  Codes codes;
  Scales scales;

  PYHIP_DEVICE Chunk read(Place place) const { return codes.read(place); }

  PYHIP_DEVICE f32 scale(u32 row) const {
    return scales.read({Scales::rows == 1 ? 0 : row / group, 0});
  }
};

// One block deep.
template <i32 group, i32 rows, i32 threads, template <class, i32> class Reader,
          class Codes = PlainLoader<u8, rows, block_values, threads, Reader>,
          class Scales = PlainLoader<f32, cdiv(rows, group), 1, threads, Reader, f32>>
using ScaledLoader =
    CodesAndScalesLoader<ScaledMatrix<group>,
                         ScaledTile<typename Codes::Tile, typename Scales::Tile, group>, Codes,
                         Scales>;

// sums += the block's product times both of its scales.
template <class Sums, class CodesA, class ScalesA, class CodesB, class ScalesB, class AddSlices>
PYHIP_DEVICE void add_step(Sums& sums, const ScaledTile<CodesA, ScalesA, 1>& a,
                           const ScaledTile<CodesB, ScalesB, block_values>& b,
                           const AddSlices& add_slices) {
  Sums block;
  add_slices(block);
  sums.update(block, [&](Place place, f32 sum, f32 product) {
    return sum + product * (a.scale(place.row) * b.scale(place.column));
  });
}

// A scale for each row of a and of b, or with a stride of 0, one for all.
struct OuterScales {
  const f32* of_a;
  const f32* of_b;
  u32 stride;
  u32 m;
  u32 n;

  PYHIP_DEVICE f32 of_column(u32 column) const {
    return load_global<f32>(of_b + min(column, n - 1) * stride);
  }
  PYHIP_DEVICE f32 at(u32 row, u32 column) const {
    return load_global<f32>(of_a + min(row, m - 1) * stride) * of_column(column);
  }

  template <class Sums>
  PYHIP_DEVICE void apply(Sums& sums, Place corner) const {
    sums.update(sums, [&](Place place, f32 sum, f32 /*same*/) {
      return sum * at(corner.row + place.row, corner.column + place.column);
    });
  }

  // With a's scales from of_row(row of the tile).
  template <class Sums>
  PYHIP_DEVICE void apply(Sums& sums, Place corner, const auto& of_row) const {
    sums.update_runs(sums, [&](Place place, Run run, const Run& /*same*/) {
      const f32 scale = of_row(place.row);
      PYHIP_UNROLL
      for (i32 i = 0; i < Run::size; ++i)
        run[i] *= scale * of_column(corner.column + place.column + i);
      return run;
    });
  }
};

}  // namespace pyhip_aot::device::fp8
