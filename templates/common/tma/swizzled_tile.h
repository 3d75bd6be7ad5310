// A tile that TMA writes, as the tensor cores read it.
#pragma once

#include "common/tma/tile.h"

namespace pyhip_aot::device::hopper {

// How a tile lies.
struct StoredAs {
  bool is_turned = false;
  bool is_shuffled = false;
};

template <class T, i32 rows, i32 depth, i32 sharers = 1>
class SwizzledTile : public TmaTile<T, rows, depth, sharers> {
  using Tile = TmaTile<T, rows, depth, sharers>;
  using Tile::bytes_;
  using Tile::panel_depth;
  using Tile::row_bytes;

 public:
  static constexpr i32 k_slices = depth / slice_depth<T>;

  // One instruction's depth of the rows from `first_row`, a multiple of 8. Shuffled weights arrive
  // with no swizzle, as a column of all the rows for each chunk of k.
  PYHIP_DEVICE SharedOperand operand(i32 first_row, i32 k_slice, bool is_shuffled = false) const {
    constexpr i32 panel_slices = panel_depth / slice_depth<T>, column_bytes = rows * chunk_bytes;
    const SharedOperand first =
        is_shuffled ? SharedOperand::stacked_at(&bytes_[0][first_row * chunk_bytes], column_bytes)
                    : SharedOperand::at(&bytes_[0][first_row * row_bytes]);
    return first.after(k_slice / panel_slices * rows * row_bytes +
                       k_slice % panel_slices * 2 * (is_shuffled ? column_bytes : chunk_bytes));
  }

  PYHIP_DEVICE u64 descriptor(i32 k_slice, StoredAs stored) const {
    return operand(0, k_slice, stored.is_shuffled).descriptor;
  }

  // The tile as its transpose: the columns from `first_column`, a multiple of a panel's width, over
  // one instruction's depth of rows.
  PYHIP_DEVICE TransposedOperand transposed_operand(i32 first_column, i32 row_slice) const {
    return TransposedOperand::at(bytes_[first_column / panel_depth], sizeof(bytes_[0]))
        .after(row_slice * slice_depth<T> * row_bytes);
  }
};

}  // namespace pyhip_aot::device::hopper
