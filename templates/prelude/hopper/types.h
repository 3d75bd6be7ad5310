// The operands of TMA and wgmma.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

inline constexpr i32 warpgroup_warps = 4;
inline constexpr i32 wgmma_rows = 64;

template <class T>
inline constexpr i32 wgmma_depth = 32 / sizeof(T);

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

// Lines of 128 bytes in shared memory, under the 128-byte swizzle. A line runs along k, or in a
// transposed operand (16-bit types only) across it.
template <bool is_transposed>
struct OperandInShared {
  static constexpr bool transposed = is_transposed;
  u64 descriptor;

  // `start` is a multiple of 1024 bytes. A transposed operand that is wider than a line goes on
  // `panel_bytes` later.
  static PYHIP_DEVICE OperandInShared at(const void* start, u32 panel_bytes = 0) {
    constexpr u64 swizzle_128 = 1ULL << 62;
    constexpr u64 eight_line_stride = u64{1024 >> 4} << 32;
    return {swizzle_128 | eight_line_stride | (panel_bytes >> 4) << 16 |
            (shared_address(start) & 0x3FFFF) >> 4};
  }

  PYHIP_DEVICE OperandInShared after(i32 bytes) const {
    return {descriptor + static_cast<u32>(bytes >> 4)};
  }
};

using SharedOperand = OperandInShared<false>;
using TransposedOperand = OperandInShared<true>;

// Warp w of the group has rows 16w to 16w + 15. With r = lane / 4 and c = 2 * (lane % 4), a lane's
// four pairs start at (r, c), (r + 8, c), (r, c + 8) and (r + 8, c + 8). For FP8 the same bytes
// hold twice the columns.
using RegisterOperand = Chunk;

// Sums 4j to 4j + 3 are at (r, 8j + c), (r, 8j + c + 1), (r + 8, 8j + c) and (r + 8, 8j + c + 1).
template <i32 width>
struct Accumulator {
  f32 sums[width / 2];

  // The lane's share of the warp's 16 rows by columns 8j to 8j + 7.
  PYHIP_DEVICE Vector<f32, 4> piece(i32 j) const {
    return {sums[4 * j], sums[4 * j + 1], sums[4 * j + 2], sums[4 * j + 3]};
  }
};

// One bf16 in both halves of a word.
PYHIP_DEVICE constexpr u32 twice(u32 bf16_bits) { return bf16_bits * 0x10001U; }

}  // namespace pyhip_aot::device::hopper
