// What the NVIDIA targets have in common with their simulator form.
#pragma once

#include "prelude/types.h"

namespace pyhip_aot::device {

inline constexpr i32 wave_size = 32;
inline constexpr u32 xcds = 1;

// What a chunk's column is XORed with in shared memory. Eight lanes are served at once, and the
// atom has them read four chunks from each of two neighbouring rows.
template <u32 columns>
PYHIP_DEVICE u32 chunk_swizzle(u32 row) {
  return columns % 8 == 0 ? row % 2 * 4 : 0;
}

}  // namespace pyhip_aot::device
