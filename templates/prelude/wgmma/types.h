// The operands of wgmma. tcgen05 reads shared memory in the same ways, and its sums are loaded into
// the same registers.
#pragma once

#include "prelude/share.h"

namespace pyhip_aot::device::hopper {

inline constexpr i32 warpgroup_warps = 4;
inline constexpr i32 warp_rows = 16;  // warp w of a group has the rows from 16w
inline constexpr i32 wgmma_rows = warpgroup_warps * warp_rows;

// Of one instruction.
template <class T>
inline constexpr i32 slice_depth = 32 / sizeof(T);

#if defined(PYHIP_AOT_HAS_TCGEN05)
inline constexpr u64 descriptor_version = 1ULL << 46;
inline constexpr u32 unused_stride = chunk_bytes;  // as in the descriptors that CUTLASS makes
#else
inline constexpr u64 descriptor_version = 0;
inline constexpr u32 unused_stride = 0;
#endif

// Lines of 128 bytes in shared memory, under the 128-byte swizzle. A line runs along k, or in a
// transposed operand (16-bit types only) across it.
template <bool is_transposed>
struct OperandInShared {
  static constexpr bool transposed = is_transposed;
  u64 descriptor;

  // `start` is a multiple of 1024 bytes. A transposed operand that is wider than a line goes on
  // `panel_bytes` later.
  static PYHIP_DEVICE OperandInShared at(const void* start, u32 panel_bytes = unused_stride) {
    constexpr u64 swizzle_128 = 1ULL << 62;
    constexpr u64 eight_line_stride = u64{1024 >> 4} << 32;
    return {descriptor_version | swizzle_128 | eight_line_stride | (panel_bytes >> 4) << 16 |
            (shared_address(start) & 0x3FFFF) >> 4};
  }

  // With no swizzle: the rows' chunks follow each other, and the next along k are `chunk_stride`
  // on.
  static PYHIP_DEVICE OperandInShared stacked_at(const void* start, u32 chunk_stride) {
    constexpr u64 eight_row_stride = u64{8 * chunk_bytes >> 4} << 32;
    return {descriptor_version | eight_row_stride | (chunk_stride >> 4) << 16 |
            (shared_address(start) & 0x3FFFF) >> 4};
  }

  PYHIP_DEVICE OperandInShared after(i32 bytes) const {
    return {descriptor + static_cast<u32>(bytes >> 4)};
  }
};

using SharedOperand = OperandInShared<false>;
using TransposedOperand = OperandInShared<true>;

// A warp's rows of the sums.
PYHIP_HOST_DEVICE constexpr Fragment sums_fragment(i32 width) {
  return {warp_rows, width, {{{4, 8}, {2, 2, width / 8}}, {{32, 1}, {16, 8, 128}}}};
}

// A warp's rows of `a`. Its 16-bit values lie as 16 columns of sums do. For FP8 the same bytes hold
// twice the columns.
using RegisterOperand = Chunk;
using OwnOperand = Share<sums_fragment(16)>;

// The sums of signed bytes are i32.
template <i32 width, class Sum = f32>
struct Accumulator {
  static constexpr Fragment fragment = sums_fragment(width);
  using Own = Share<fragment>;

  Sum sums[width / 2];

  // In the lane's r-th row and c-th column.
  PYHIP_DEVICE Sum& at(i32 r, i32 c) { return sums[Own::value_at(r, c)]; }
  PYHIP_DEVICE Sum at(i32 r, i32 c) const { return sums[Own::value_at(r, c)]; }

  // The lane's share of columns 8j to 8j + 7.
  PYHIP_DEVICE Vector<Sum, 4> piece(i32 j) const {
    return {sums[4 * j], sums[4 * j + 1], sums[4 * j + 2], sums[4 * j + 3]};
  }
};

}  // namespace pyhip_aot::device::hopper
