// Stored keys, values and queries as the 16-bit type that is multiplied.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::attention {

// Values 8 * cell to 8 * cell + 7 of a chunk.
template <class T, class Stored>
PYHIP_DEVICE Chunk widened(const Chunk& raw, [[maybe_unused]] u32 cell) {
  static_assert(is_same<T, Stored>);
  return raw;
}

}  // namespace pyhip_aot::device::attention
