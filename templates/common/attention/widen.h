// Stored keys, values and queries as the 16-bit type that is multiplied. FP8 widens exactly.
#pragma once

#include "common/attention/panel_tile.h"
#include "prelude/fp8.h"

namespace pyhip_aot::device::attention {

// Values 8 * cell to 8 * cell + 7 of a chunk.
template <class T, class Stored>
PYHIP_DEVICE Chunk widened(const Chunk& raw, [[maybe_unused]] u32 cell) {
  if constexpr (is_same<T, Stored>) {
    return raw;
  } else {
    static_assert(is_same<Stored, TargetFp8>);
    Chunk wide{};
    PYHIP_UNROLL
    for (i32 word = 0; word < 2; ++word) {
      const Run values = decode_four(cell == 0 ? raw[word] : raw[2 + word]);
      PYHIP_UNROLL
      for (i32 pair = 0; pair < 2; ++pair) {
        const f32 low = values[2 * pair];
        const f32 high = values[2 * pair + 1];
        wide[2 * word + pair] = is_same<T, bf16>
                                    ? interleaved(bit_cast<u32>(low), bit_cast<u32>(high), 1)
                                    : pack_pair<T>(low, high);
      }
    }
    return wide;
  }
}

}  // namespace pyhip_aot::device::attention
