// gemm on wgmma. Only the short main loop is compiled for each type and layout, so the options
// multiply no kernels.
#pragma once

#include "common/hopper/persistent_gemm.h"
#include "common/hopper/swapped_gemm.h"
#include "common/units.h"
#include "gemm/tma_operands.h"

namespace pyhip_aot::device::gemm {

template <class T, bool turns_left, bool turns_right>
struct ReadAs {
  hopper::StoredAs left;
  hopper::StoredAs right;

  template <class Stage, i32 width>
  PYHIP_DEVICE void multiply(hopper::Accumulator<width>& accumulator, const Stage& stage, i32 row,
                             i32 slice, bool add) const {
    hopper::wgmma<T>(accumulator,
                     stage.left.template operand<turns_left>(row, slice, left.is_shuffled),
                     stage.right.template operand<turns_right>(0, slice, right.is_shuffled), add);
  }
};

// Calls body(ReadAs<...>{}) for these choices.
template <class Stage, class Body>
PYHIP_DEVICE void with_reading(i32 dtype, hopper::StoredAs left, hopper::StoredAs right,
                               const Body& body) {
  with_half_type(dtype, [&]<class T>(T) {
    if constexpr (Stage::Right::may_turn) {
      if (right.is_turned && left.is_turned) return body(ReadAs<T, true, true>{left, right});
      if (right.is_turned) return body(ReadAs<T, false, true>{left, right});
    }
    if constexpr (Stage::Left::may_turn) {
      if (left.is_turned) return body(ReadAs<T, true, false>{left, right});
    }
    body(ReadAs<T, false, false>{left, right});
  });
}

// Transposed operands take four times the main loops, so only some kernels `may_turn`.
template <class Config, bool may_turn>
struct WgmmaOperands : TmaOperands<Config, may_turn> {
  using Arguments = typename Config::Arguments;

  template <class Loop, bool is_swapped, i32 width, class Meanwhile>
  static PYHIP_DEVICE void multiply(const Arguments& p, typename Loop::Ring& ring,
                                    typename Loop::Cursor& at, i32 warp, hopper::Steps steps,
                                    hopper::Accumulator<width>& sums, Meanwhile meanwhile) {
    sums = {};  // else ptxas takes the last tile's for live, and serialises each wgmma
    const hopper::StoredAs a{p.turns_a != 0, false}, b{p.turns_b != 0, p.is_shuffled != 0};
    with_reading<typename Loop::Stage>(
        p.dtype, is_swapped ? b : a, is_swapped ? a : b, [&](auto reading) {
          Loop::multiply(ring, at, warp / hopper::warpgroup_warps, steps, sums, meanwhile, reading);
        });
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
