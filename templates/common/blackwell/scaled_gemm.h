// MXFP8, MXFP4 and NVFP4, whose scales the tensor core applies. TMA brings them with the codes, as
// whole atoms of scale_layout=128x4, so tiles start on multiples of 128 rows.
#pragma once

#include "common/blackwell/persistent_gemm.h"
#include "common/blackwell/swapped_gemm.h"
#include "common/tma/batch_rows.h"
#include "common/tma/operands.h"

namespace pyhip_aot::device::blackwell {

// In a pair, each block has half of b's codes, and all the `bands` of its scales.
template <class Codes, i32 bands, i32 words>
struct ScaledTile : Codes {
  ScaleAtom scales[bands][words];
};

// The axes of `scales` are the bands of 128 rows, the words along k, and an atom.
template <class CodeRows, i32 words>
struct ScaledRows : CodeRows {
  const TensorMap& scales;
  i32 band;

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    CodeRows::template prefetch<Tile>(column);
    hopper::tma_prefetch(scales, atoms_at(column));
  }

  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return CodeRows::expect(tile) + i32{sizeof(tile.scales)};
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, MBarrier& landed) const {
    CodeRows::load(tile, column, landed);
    hopper::tma_load(tile.scales, scales, atoms_at(column), landed);
  }

  PYHIP_DEVICE hopper::DeepCorner<1> atoms_at(i32 column) const {
    return {column / 128 * words, 0, {band}};
  }
};

// A step is 128 bytes of each row. `right_bands` are the right operand's.
template <class Config, i32 right_bands>
struct ScaledOperands : hopper::TiledOperands<Config, u8, 128> {
  using Arguments = typename Config::Arguments;
  static constexpr Kind kind = Config::format == symbol("mxfp8")   ? Kind::mxfp8
                               : Config::format == symbol("mxfp4") ? Kind::mxfp4
                                                                   : Kind::nvfp4;
  static constexpr i32 words = slice_scales(kind);
  template <class Left, class Right>
  using Stage =
      hopper::OperandStage<ScaledTile<Left, 1, words>, ScaledTile<Right, right_bands, words>>;
  static constexpr bool has_column_blocks = true;
  static constexpr i32 row_alignment = tensor_lanes;

  static PYHIP_DEVICE ScaledRows<hopper::OperandRows, words> rows_of_a(const Arguments& p,
                                                                       hopper::TileOfC tile,
                                                                       hopper::Sharers among) {
    return {{p.a, tile.row, among, p.m}, p.a_scale, tile.row / tensor_lanes};
  }

  static PYHIP_DEVICE ScaledRows<hopper::BatchRows, words> rows_of_b(const Arguments& p,
                                                                     hopper::TileOfC tile,
                                                                     hopper::Sharers among) {
    return {hopper::BatchRows::of_weights(p.b, {0, tile.column}, among, p.n, p.is_shuffled != 0),
            p.b_scale, tile.column / Config::block_n * (Config::block_n / tensor_lanes)};
  }

  static PYHIP_DEVICE Reading reading(const Arguments& p) {
    return {.b = {.is_shuffled = p.is_shuffled != 0}};
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 /*member*/) {
    return {output_of(p), p.alpha};
  }
};

template <class Config>
using ScaledPersistent = PersistentGemm<Config, ScaledOperands<Config, Config::block_n / 128>>;
template <class Config>
using ScaledSwapped = SwappedGemm<Config, ScaledOperands<Config, 1>>;

}  // namespace pyhip_aot::device::blackwell
