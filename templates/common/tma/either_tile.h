// A 16-bit operand whose type and layout are known only at run time.
#pragma once

#include "common/tma/batch_rows.h"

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

  PYHIP_DEVICE u64 descriptor(i32 slice, StoredAs stored) const {
    if (may_turn && stored.is_turned) return operand<may_turn>(0, slice, false).descriptor;
    return straight.descriptor(slice, stored);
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

}  // namespace pyhip_aot::device::hopper
