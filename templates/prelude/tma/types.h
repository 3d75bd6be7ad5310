// The operands of TMA, and of the instructions that move 8x8 matrices.
#pragma once

#include "prelude/share.h"

namespace pyhip_aot::device::hopper {

// The first element of a box. Columns are contiguous in memory.
struct Corner {
  i32 row;
  i32 column;
};

// The same in a tensor of 3 to 5 axes. `outer` starts with the axis next to the rows.
template <i32 outer_axes>
struct DeepCorner {
  i32 row;
  i32 column;
  i32 outer[outer_axes];
};

// Where TMA puts the bytes of a box whose rows have 32, 64 or 128 of them. Eight rows of one
// 16-byte column then cover all the banks.
PYHIP_HOST_DEVICE constexpr Swizzle box_swizzle(i32 row_bytes) {
  return {log2_of(row_bytes / chunk_bytes), log2_of(chunk_bytes), 3};
}

// An 8x8 matrix of 16-bit values, a word in each lane.
PYHIP_HOST_DEVICE constexpr Fragment one_matrix() { return {8, 8, {{{4, 8}, 2}, {{16, 1}, 8}}}; }

// Four of them as a square, the second below the first.
PYHIP_HOST_DEVICE constexpr Fragment four_matrices() {
  return {16, 16, {{{4, 8}, {2, 2, 2}}, {{32, 1}, {16, 8, 128}}}};
}

// The row and the 16-byte column whose address a lane gives, to move four matrices that form a
// square (16 rows) or lie side by side (8).
template <i32 rows>
using MatrixAddress = Share<Fragment(rows, wave_size / rows, column_major({wave_size, 1}))>;

}  // namespace pyhip_aot::device::hopper
