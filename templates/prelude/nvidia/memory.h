// Global and shared memory accesses on NVIDIA GPUs.
#pragma once

#include "prelude/types.h"
#include "prelude/vector.h"

namespace pyhip_aot::device {

template <class T>
PYHIP_DEVICE T load_global(const void* address) {
  return *static_cast<const T*>(address);
}

template <class T>
PYHIP_DEVICE void store_global(void* address, const T& value) {
  *static_cast<T*>(address) = value;
}

// Atomic, and ordered with nothing else. Gives the value before.
PYHIP_DEVICE i32 fetch_add(i32* address, i32 step) { return atomicAdd(address, step); }

template <class T>
PYHIP_DEVICE T load_shared(const void* address) {
  return *static_cast<const T*>(address);
}

template <class T>
PYHIP_DEVICE void store_shared(void* address, const T& value) {
  *static_cast<T*>(address) = value;
}

// Atomic. Gives the value before.
PYHIP_DEVICE u32 add_shared(u32* address, u32 step) { return atomicAdd(address, step); }

template <class T>
PYHIP_DEVICE T load_if(bool wanted, const void* base, u32 offset) {
  T value{};
  if (wanted) value = load_global<T>(static_cast<const u8*>(base) + offset);
  return value;
}

// Loads must be aligned here. Any 16 bytes hold three aligned words; the other four bytes lie at
// the two ends, and are read as elements so that nothing outside is touched. A branch for aligned
// addresses would make each of a thread's loads wait for the one before.
template <class T>
PYHIP_DEVICE Chunk load_unaligned(const T* address) {
  const auto bits = static_cast<u32>(reinterpret_cast<u64>(address));
  constexpr u32 word_elements = 4 / sizeof(T);
  const u32 head = (0 - bits) % 4 / sizeof(T);
  Vector<T, word_elements> loose{};
  PYHIP_UNROLL
  for (u32 i = 0; i < word_elements; ++i) loose[i] = address[i < head ? i : i + 3 * word_elements];
  const u32* words = reinterpret_cast<const u32*>(address + head);
  const u32 shift = head * sizeof(T) * 8;
  const u32 ends = __funnelshift_r(bit_cast<u32>(loose), bit_cast<u32>(loose), shift);
  return {{__funnelshift_l(ends, words[0], shift), __funnelshift_l(words[0], words[1], shift),
           __funnelshift_l(words[1], words[2], shift), __funnelshift_l(words[2], ends, shift)}};
}

}  // namespace pyhip_aot::device
