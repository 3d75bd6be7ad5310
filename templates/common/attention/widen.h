// Stored keys, values and queries as the 16-bit type that is multiplied. FP8 widens exactly.
#pragma once

#include "common/chunks.h"
#include "prelude/fp8.h"

namespace pyhip_aot::device::attention {

// Four 16-bit channels of one key.
using Quad = Vector<u32, 2>;

// Value i of each of two words, side by side.
PYHIP_DEVICE u32 interleaved(u32 low, u32 high, i32 i) {
  return permute_bytes(low, high, i == 0 ? 0x05040100 : 0x07060302);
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

// Chunk `column` of a row of `channels`, a multiple of 8 from 16, where at(column) is its address.
// Past the row's end it repeats the row's own values, so that a product with zeros is zero.
template <class Stored, class Load, class At>
PYHIP_DEVICE Chunk load_within_row(const Load& load, const At& at, u32 column, u32 channels) {
  const u32 last = (channels - 1) / chunk_values<Stored>;
  const Stored* first = at(min(column, last));
  if constexpr (sizeof(Stored) == 1) {
    const bool is_half = column >= last && channels % chunk_values<Stored> != 0;
    const Chunk raw = load(first - (is_half ? 8 : 0));
    return {{is_half ? raw[2] : raw[0], is_half ? raw[3] : raw[1], raw[2], raw[3]}};
  } else {
    return load(first);
  }
}

// A kernel that `pads` serves smaller heads than it is `built` for. It multiplies all that it is
// built for, unless it takes any problem, and so would waste too much.
template <class Config>
PYHIP_DEVICE i32 channels_multiplied(i32 channels, i32 built) {
  return Config::pads != 0 && Config::takes_any == 0 ? built : channels;
}

}  // namespace pyhip_aot::device::attention
