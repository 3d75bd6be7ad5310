// 16-bit operands whose type, layout and place in a batch are known only at run time. Only the
// short main loop is compiled for each choice, so the options multiply no kernels.
#pragma once

#include "common/hopper/main_loop.h"
#include "common/units.h"

namespace pyhip_aot::device::hopper {

// A turned matrix has k as its slow axis. Only a tile of whole panels across k can hold one.
template <i32 rows, i32 depth, i32 sharers>
union EitherTile {
  static constexpr bool may_turn = rows % 64 == 0;
  using Straight = SwizzledTile<bf16, rows, depth, sharers>;
  using Turned =
      Either<may_turn, SwizzledTile<bf16, depth, may_turn ? rows : 64, sharers>, Straight>;
  using Value = bf16;
  static constexpr i32 k_slices = Straight::k_slices;

  Straight straight;
  Turned turned;

  template <bool is_turned>
  PYHIP_DEVICE auto operand(i32 first_row, i32 slice) const {
    if constexpr (is_turned) {
      return turned.transposed_operand(first_row, slice);
    } else {
      return straight.operand(first_row, slice);
    }
  }
};

// As OperandRows, with a tensor map whose third axis is the batch.
struct EitherRows {
  const TensorMap& map;
  i32 first;
  Sharers among;
  i32 member;
  bool is_turned;

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    if (is_turned) return Tile::Turned::prefetch(map, corner(column), among);
    Tile::Straight::prefetch(map, corner(column), among);
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, MBarrier& landed) const {
    if (is_turned) return tile.turned.load(map, corner(column), landed, among);
    tile.straight.load(map, corner(column), landed, among);
  }

  PYHIP_DEVICE DeepCorner<1> corner(i32 column) const {
    return {is_turned ? column : first, is_turned ? first : column, {member}};
  }
};

template <class T, bool turns_left, bool turns_right>
struct ReadAs {
  template <class Stage, i32 width>
  static PYHIP_DEVICE void multiply(Accumulator<width>& accumulator, const Stage& stage, i32 row,
                                    i32 slice, bool add) {
    wgmma<T>(accumulator, stage.left.template operand<turns_left>(row, slice),
             stage.right.template operand<turns_right>(0, slice), add);
  }
};

// Calls body(ReadAs<...>{}) for these choices.
template <class Stage, class Body>
PYHIP_DEVICE void with_reading(i32 dtype, bool turns_left, bool turns_right, const Body& body) {
  with_half_type(dtype, [&]<class T>(T) {
    if constexpr (Stage::Right::may_turn) {
      if (turns_right && turns_left) return body(ReadAs<T, true, true>{});
      if (turns_right) return body(ReadAs<T, false, true>{});
    }
    if (turns_left) return body(ReadAs<T, true, false>{});
    body(ReadAs<T, false, false>{});
  });
}

}  // namespace pyhip_aot::device::hopper
