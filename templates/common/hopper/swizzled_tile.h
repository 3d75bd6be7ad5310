// A tile that TMA writes, as wgmma reads it.
#pragma once

#include "common/tma/tile.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

template <class T, i32 rows, i32 depth, i32 sharers = 1>
class SwizzledTile : public TmaTile<T, rows, depth, sharers> {
  using Tile = TmaTile<T, rows, depth, sharers>;
  using Tile::bytes_;
  using Tile::panel_depth;
  using Tile::row_bytes;

 public:
  static constexpr i32 k_slices = depth / wgmma_depth<T>;

  // One instruction's depth of the rows from `first_row`, a multiple of 8.
  PYHIP_DEVICE SharedOperand operand(i32 first_row, i32 k_slice) const {
    const i32 byte = k_slice * wgmma_depth<T> * i32{sizeof(T)};
    return SharedOperand::at(&bytes_[0][first_row * row_bytes])
        .after(byte / row_bytes * rows * row_bytes + byte % row_bytes);
  }

  // The tile as its transpose: the columns from `first_column`, a multiple of a panel's width, over
  // one instruction's depth of rows.
  PYHIP_DEVICE TransposedOperand transposed_operand(i32 first_column, i32 row_slice) const {
    return TransposedOperand::at(bytes_[first_column / panel_depth], sizeof(bytes_[0]))
        .after(row_slice * wgmma_depth<T> * row_bytes);
  }
};

}  // namespace pyhip_aot::device::hopper
