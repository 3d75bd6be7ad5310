// gemm on wgmma. The type, the layouts, the batch and the epilogue are all chosen at run time.
#pragma once

#include "common/hopper/either_operands.h"
#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"

namespace pyhip_aot::device::gemm {

// Transposed operands take four times the main loops, so only some kernels `may_turn`.
template <class Config, bool may_turn>
struct WgmmaOperands : hopper::PlainOperands<Config, bf16> {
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

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    sums = {};  // else ptxas takes the last tile's for live, and serialises each wgmma
    const hopper::StoredAs a{p.turns_a != 0, false}, b{p.turns_b != 0, p.is_shuffled != 0};
    hopper::with_reading<typename Loop::Stage>(
        p.dtype, is_swapped ? b : a, is_swapped ? a : b, [&](auto reading) {
          Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, meanwhile, reading);
        });
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 member) {
    return {output_of(p).moved(member * p.stride_c, member * p.stride_bias), p.alpha};
  }
};

template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config, false>>;
template <class Config>
using WgmmaSwapped = hopper::SwappedGemm<Config, WgmmaOperands<Config, false>>;
template <class Config>
using WgmmaAnyPersistent = hopper::PersistentGemm<Config, WgmmaOperands<Config, true>>;
template <class Config>
using WgmmaAnySwapped = hopper::SwappedGemm<Config, WgmmaOperands<Config, true>>;

}  // namespace pyhip_aot::device::gemm
