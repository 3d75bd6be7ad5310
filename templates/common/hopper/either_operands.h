// 16-bit operands whose type and layout are known only at run time. Only the
// short main loop is compiled for each choice, so the options multiply no kernels.
#pragma once

#include "common/hopper/batch_rows.h"
#include "common/units.h"

namespace pyhip_aot::device::hopper {

// A turned matrix has k as its slow axis. Only a tile of whole panels across k can hold one.
template <i32 rows, i32 depth, i32 sharers, bool is_allowed_to_turn>
union EitherTile {
  static constexpr bool may_turn = is_allowed_to_turn && rows % 64 == 0;
  using Straight = SwizzledTile<bf16, rows, depth, sharers>;
  using Turned =
      Either<may_turn, SwizzledTile<bf16, depth, may_turn ? rows : 64, sharers>, Straight>;
  using Value = bf16;
  static constexpr i32 k_slices = Straight::k_slices;

  Straight straight;
  Turned turned;

  template <bool is_turned>
  PYHIP_DEVICE auto operand(i32 first_row, i32 slice, bool is_shuffled) const {
    if constexpr (is_turned) {
      return turned.transposed_operand(first_row, slice);
    } else {
      return straight.operand(first_row, slice, is_shuffled);
    }
  }
};

struct EitherRows : BatchRows {
  bool is_turned;

  template <class Tile>
  PYHIP_DEVICE void prefetch(i32 column) const {
    if (Tile::may_turn && is_turned) return Tile::Turned::prefetch(map, turned(column), among);
    BatchRows::prefetch<typename Tile::Straight>(column);
  }

  template <class Tile>
  PYHIP_DEVICE i32 expect(Tile& tile) const {
    return Tile::may_turn && is_turned ? i32{sizeof(tile)} : BatchRows::expect(tile.straight);
  }

  template <class Tile>
  PYHIP_DEVICE void load(Tile& tile, i32 column, MBarrier& landed) const {
    if (Tile::may_turn && is_turned) return tile.turned.load(map, turned(column), landed, among);
    BatchRows::load(tile.straight, column, landed);
  }

  PYHIP_DEVICE DeepCorner<1> turned(i32 column) const { return {column, first, {member}}; }
};

// How one of a stage's tiles lies.
struct StoredAs {
  bool is_turned;
  bool is_shuffled;
};

template <class T, bool turns_left, bool turns_right>
struct ReadAs {
  StoredAs left;
  StoredAs right;

  template <class Stage, i32 width>
  PYHIP_DEVICE void multiply(Accumulator<width>& accumulator, const Stage& stage, i32 row,
                             i32 slice, bool add) const {
    wgmma<T>(accumulator, stage.left.template operand<turns_left>(row, slice, left.is_shuffled),
             stage.right.template operand<turns_right>(0, slice, right.is_shuffled), add);
  }
};

// Calls body(ReadAs<...>{}) for these choices.
template <class Stage, class Body>
PYHIP_DEVICE void with_reading(i32 dtype, StoredAs left, StoredAs right, const Body& body) {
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

}  // namespace pyhip_aot::device::hopper
