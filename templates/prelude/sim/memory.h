// Memory accesses as host code: the simulator checks each one before it happens.
#pragma once

#include "prelude/sim/primitives.h"

namespace pyhip_aot::device {

template <class T>
T read_bytes(const void* address) {
  T value{};
  __builtin_memcpy(&value, address, sizeof(T));
  return value;
}

template <class T>
T load_global(const void* address) {
  machine->check_global(machine, address, sizeof(T), min<u32>(sizeof(T), chunk_bytes), false);
  return read_bytes<T>(address);
}

template <class T>
void store_global(void* address, const T& value) {
  machine->check_global(machine, address, sizeof(T), sizeof(T), true);
  __builtin_memcpy(address, &value, sizeof(T));
}

#if defined(PYHIP_AOT_NVIDIA)
inline i32 fetch_add(i32* address, i32 step) {
  machine->check_global(machine, address, sizeof(i32), sizeof(i32), true);
  return __atomic_fetch_add(address, step, __ATOMIC_RELAXED);
}
#endif

template <class T>
T load_shared(const void* address) {
  machine->check_shared(machine, address, sizeof(T), false);
  return read_bytes<T>(address);
}

template <class T>
void store_shared(void* address, const T& value) {
  machine->check_shared(machine, address, sizeof(T), true);
  __builtin_memcpy(address, &value, sizeof(T));
}

inline u32 add_shared(u32* address, u32 step) {
  machine->check_shared_update(machine, address, sizeof(u32));
  return __atomic_fetch_add(address, step, __ATOMIC_RELAXED);
}

template <class T>
Chunk load_unaligned(const T* address) {
  machine->check_global(machine, address, chunk_bytes, sizeof(T), false);
  return read_bytes<Chunk>(address);
}

template <class T>
T load_if(bool wanted, const void* base, u32 offset) {
  if (!wanted) return T{};
  machine->check_window(machine, base, offset, sizeof(T));
  return read_bytes<T>(static_cast<const u8*>(base) + offset);
}

inline i32 load_uniform(const i32* address) { return load_global<i32>(address); }

#if defined(PYHIP_AOT_HAS_ASYNC_COPY) || defined(PYHIP_AOT_NVIDIA)
template <class T>
void copy_if(bool wanted, const void* base, u32 offset, void* destination) {
  static_assert(sizeof(T) == 1 || sizeof(T) == 4 || sizeof(T) == 16);
  sim_abi::Copy copy{base, offset, wanted, destination};
  collective(sim_abi::Collective::kCopy, sizeof(T), 0, &copy);
}

template <i32 in_flight>
void barrier_after_copies(i32 line = __builtin_LINE()) {
  collective(sim_abi::Collective::kBarrier, in_flight, line, nullptr);
}
#endif

}  // namespace pyhip_aot::device
