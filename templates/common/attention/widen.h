// Stored keys, values and queries as the 16-bit type that is multiplied. FP8 widens exactly.
#pragma once

#include "prelude/fp8.h"

namespace pyhip_aot::device::attention {

// Four 16-bit channels of one key.
using Quad = Vector<u32, 2>;

// Value i of each of two words, side by side.
PYHIP_DEVICE u32 interleaved(u32 low, u32 high, i32 i) {
  return permute_bytes(low, high, i == 0 ? 0x05040100 : 0x07060302);
}

template <class T>
PYHIP_DEVICE Quad widened_four(u32 codes) {
  const Run values = decode_four(codes);
  Quad wide{};
  PYHIP_UNROLL
  for (i32 pair = 0; pair < 2; ++pair) {
    const f32 low = values[2 * pair];
    const f32 high = values[2 * pair + 1];
    wide[pair] = is_same<T, bf16> ? interleaved(bit_cast<u32>(low), bit_cast<u32>(high), 1)
                                  : pack_pair<T>(low, high);
  }
  return wide;
}

// Values 8 * cell to 8 * cell + 7 of a chunk.
template <class T, class Stored>
PYHIP_DEVICE Chunk widened(const Chunk& raw, [[maybe_unused]] u32 cell) {
  if constexpr (is_same<T, Stored>) {
    return raw;
  } else {
    static_assert(is_same<Stored, TargetFp8>);
    const Quad low = widened_four<T>(cell == 0 ? raw[0] : raw[2]);
    const Quad high = widened_four<T>(cell == 0 ? raw[1] : raw[3]);
    return {{low[0], low[1], high[0], high[1]}};
  }
}

}  // namespace pyhip_aot::device::attention
