// Whole chunks of values in global memory, whose alignment may be known only at run time.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

template <class T>
inline constexpr i32 chunk_values = chunk_bytes / sizeof(T);

// Calls body(load), where load(pointer) gives a Chunk. One branch around all of a thread's loads
// lets them be in flight together.
template <class Body>
PYHIP_DEVICE void with_chunk_loads([[maybe_unused]] bool is_aligned, const Body& body) {
#if defined(PYHIP_AOT_NVIDIA) || defined(PYHIP_AOT_SIM)  // on AMD the two are one instruction
  if (is_aligned) return body([](const auto* first) { return load_global<Chunk>(first); });
#endif
  body([](const auto* first) { return load_unaligned(first); });
}

template <class T>
PYHIP_DEVICE void store_chunk(T* first, const Chunk& chunk, bool is_aligned) {
  if (is_aligned) return store_global(first, chunk);
  const auto values = bit_cast<Vector<T, chunk_values<T>>>(chunk);
  PYHIP_UNROLL
  for (i32 i = 0; i < chunk_values<T>; ++i) store_global(first + i, values[i]);
}

// Rounds a chunk's worth of values to T.
template <class T>
PYHIP_DEVICE Chunk to_chunk(const f32* values) {
  Chunk chunk{};
  PYHIP_UNROLL
  for (i32 word = 0; word < 4; ++word) {
    if constexpr (is_same<T, f32>) {
      chunk[word] = bit_cast<u32>(values[word]);
    } else {
      chunk[word] = pack_pair<T>(values[2 * word], values[2 * word + 1]);
    }
  }
  return chunk;
}

template <class T>
PYHIP_DEVICE Vector<f32, chunk_values<T>> from_chunk(const Chunk& chunk) {
  const auto stored = bit_cast<Vector<T, chunk_values<T>>>(chunk);
  Vector<f32, chunk_values<T>> values{};
  PYHIP_UNROLL
  for (i32 i = 0; i < chunk_values<T>; ++i) values[i] = to_f32(stored[i]);
  return values;
}

}  // namespace pyhip_aot::device
