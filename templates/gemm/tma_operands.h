// gemm's operands as TMA brings them. The type, the layouts, the batch and the epilogue are all
// chosen at run time.
#pragma once

#include "common/tma/either_tile.h"
#include "common/tma/finish.h"
#include "common/tma/operands.h"

namespace pyhip_aot::device::gemm {

template <class Config, bool may_turn>
struct TmaOperands : hopper::TiledOperands<Config, bf16> {
  using Arguments = typename Config::Arguments;
  template <i32 rows, i32 sharers>
  using Tile = hopper::EitherTile<rows, Config::block_k, sharers, may_turn>;
  static constexpr bool has_batch = true;
  static constexpr i32 row_alignment = may_turn ? 8 : 1;  // m may be a's contiguous axis

  // A matrix that the batch shares has a tensor map of one member.
  static PYHIP_DEVICE hopper::EitherRows rows_of_a(const Arguments& p, hopper::TileOfC tile,
                                                   hopper::Sharers among) {
    return {{p.a, tile.row, among, min(tile.member, p.a_members - 1), p.m, false}, p.turns_a != 0};
  }

  static PYHIP_DEVICE hopper::EitherRows rows_of_b(const Arguments& p, hopper::TileOfC tile,
                                                   hopper::Sharers among) {
    tile.member = min(tile.member, p.b_members - 1);
    return {hopper::BatchRows::of_weights(p.b, tile, among, p.n, p.is_shuffled != 0),
            p.turns_b != 0};
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 member) {
    return {output_of(p).moved(member * p.stride_c, member * p.stride_bias), p.alpha};
  }
};

}  // namespace pyhip_aot::device::gemm
