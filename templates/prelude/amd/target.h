// What the AMD targets have in common with their simulator form.
#pragma once

#include "prelude/types.h"

namespace pyhip_aot::device {

inline constexpr i32 wave_size = PYHIP_AOT_WAVE_SIZE;
inline constexpr u32 xcds = PYHIP_AOT_XCDS;
inline constexpr u32 lds_line_chunks = PYHIP_AOT_SHARED_BANKS / 4;

// The compiler's own vectors, which it keeps in consecutive registers.
template <class T, i32 count>
using Native __attribute__((ext_vector_type(count))) = T;

// What a chunk's column is XORed with in LDS, so that the rows that an atom reads together fall
// in different banks.
template <u32 columns>
PYHIP_DEVICE u32 chunk_swizzle(u32 row) {
  constexpr u32 period = min(columns & (0 - columns), lds_line_chunks);
  const u32 line = row / (lds_line_chunks / period) % period;
  // One phase reads lines 0 and 3 at one column, and lines 1 and 2 at its neighbour.
  if constexpr (lds_line_chunks == 16 && period == 4) return 0b01'11'10'00U >> 2 * line & 3;
  return line;
}

}  // namespace pyhip_aot::device
