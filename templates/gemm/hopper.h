// gemm on wgmma: kernels for the plain product, and kernels that take any options at run time.
#pragma once

#include "common/hopper/either_operands.h"
#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"

namespace pyhip_aot::device::gemm {

template <class Config>
using PlainOperands = hopper::PlainOperands<Config, Element<Config::dtype>>;

template <class Config>
struct AnyOperands : hopper::PlainOperands<Config, bf16> {
  using Arguments = typename Config::Arguments;
  template <i32 rows, i32 sharers>
  using Tile = hopper::EitherTile<rows, Config::block_k, sharers>;
  static constexpr bool is_plain = false, has_batch = true;
  static constexpr i32 row_alignment = 8;  // m may be a's contiguous axis

  // A matrix that the batch shares has a tensor map of one member.
  static PYHIP_DEVICE hopper::EitherRows rows_of_a(const Arguments& p, hopper::TileOfC tile,
                                                   hopper::Sharers among) {
    return {p.a, tile.row, among, min(tile.member, p.a_members - 1), p.turns_a != 0};
  }

  static PYHIP_DEVICE hopper::EitherRows rows_of_b(const Arguments& p, hopper::TileOfC tile,
                                                   hopper::Sharers among) {
    return {p.b, tile.column, among, min(tile.member, p.b_members - 1), p.turns_b != 0};
  }

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    sums = {};  // else ptxas takes the last tile's for live, and serialises each wgmma
    const bool turns_left = (is_swapped ? p.turns_b : p.turns_a) != 0;
    const bool turns_right = (is_swapped ? p.turns_a : p.turns_b) != 0;
    hopper::with_reading<typename Loop::Stage>(
        p.dtype, turns_left, turns_right, [&]<class Reading>(Reading) {
          Loop::template multiply<Reading>(ring, at, warp / hopper::warpgroup_warps, steps, sums,
                                           meanwhile);
        });
  }

  static PYHIP_DEVICE hopper::Finish finish(const Arguments& p, i32 member) {
    return {output_of(p).moved(member * p.stride_c, member * p.stride_bias), p.alpha};
  }
};

template <class Config>
using WgmmaPersistent = hopper::PersistentGemm<Config, PlainOperands<Config>>;
template <class Config>
using WgmmaSwapped = hopper::SwappedGemm<Config, PlainOperands<Config>>;
template <class Config>
using WgmmaAnyPersistent = hopper::PersistentGemm<Config, AnyOperands<Config>>;
template <class Config>
using WgmmaAnySwapped = hopper::SwappedGemm<Config, AnyOperands<Config>>;

}  // namespace pyhip_aot::device::gemm
