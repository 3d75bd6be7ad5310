// Global memory and LDS accesses on AMD GPUs.
#pragma once

#include "prelude/amd/target.h"
#include "prelude/types.h"
#include "prelude/vector.h"

namespace pyhip_aot::device {

// Values move as the compiler's own types. A struct copy loses its alias information, and the
// compiler then waits for every copy in flight before each LDS read.
template <u32 bytes>
struct Carrier {
  using Type __attribute__((may_alias)) = Native<u32, bytes / 4>;
};
template <>
struct Carrier<2> {
  using Type __attribute__((may_alias)) = u16;
};
template <>
struct Carrier<1> {
  using Type = u8;
};

template <class T>
PYHIP_DEVICE T load_global(const void* address) {
  using Type = typename Carrier<sizeof(T)>::Type;
  const Type value = *static_cast<const Type*>(address);
  return bit_cast<T>(value);
}

template <class T>
PYHIP_DEVICE void store_global(void* address, const T& value) {
  using Type = typename Carrier<sizeof(T)>::Type;
  *static_cast<Type*>(address) = bit_cast<Type>(value);
}

template <class T>
PYHIP_DEVICE T load_shared(const void* address) {
  return load_global<T>(address);
}

template <class T>
PYHIP_DEVICE void store_shared(void* address, const T& value) {
  store_global(address, value);
}

// Atomic. Gives the value before.
PYHIP_DEVICE u32 add_shared(u32* address, u32 step) {
  return __scoped_atomic_fetch_add(address, step, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
}

// The hardware takes a wide global load at any alignment.
template <class T>
PYHIP_DEVICE Chunk load_unaligned(const T* address) {
  Native<u32, 4> value;
  __builtin_memcpy(&value, address, sizeof(value));
  return bit_cast<Chunk>(value);
}

// A buffer load past the window gives 0 and touches nothing, which masks a lane with no branch.
PYHIP_DEVICE __amdgpu_buffer_rsrc_t window_at(const void* base) {
#if defined(PYHIP_AOT_CDNA)
  constexpr i32 format = 0x00020000;
#else
  constexpr i32 format = 0x31004000;
#endif
  return __builtin_amdgcn_make_buffer_rsrc(const_cast<void*>(base), 0, window_bytes, format);
}

PYHIP_DEVICE i32 masked_offset(bool wanted, u32 offset) {
  return static_cast<i32>(wanted ? offset : window_bytes + 1);
}

template <class T>
PYHIP_DEVICE T load_if(bool wanted, const void* base, u32 offset) {
  const i32 at = masked_offset(wanted, offset);
  if constexpr (sizeof(T) == 1) {
    return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b8(window_at(base), at, 0, 0));
  } else if constexpr (sizeof(T) == 2) {
    return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b16(window_at(base), at, 0, 0));
  } else if constexpr (sizeof(T) == 4) {
    return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b32(window_at(base), at, 0, 0));
  } else if constexpr (sizeof(T) == 8) {
    return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b64(window_at(base), at, 0, 0));
  } else {
    return bit_cast<T>(__builtin_amdgcn_raw_buffer_load_b128(window_at(base), at, 0, 0));
  }
}

// A word that the kernel never writes, at an address that the whole wave shares. It takes a scalar
// load, which the count of vector loads in flight leaves out.
PYHIP_DEVICE i32 load_uniform(const i32* address) {
  return *(const __attribute__((address_space(4))) i32*)address;
}

#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
// load_if() straight to LDS, by the whole wave. Lane l lands max(sizeof(T), 4) * l bytes past
// `destination`, some time before the barrier_after_copies() that covers it.
template <class T>
PYHIP_DEVICE void copy_if(bool wanted, const void* base, u32 offset, void* destination) {
  auto* lds = (__attribute__((address_space(3))) void*)destination;
  const i32 at = masked_offset(wanted, offset);
  if constexpr (sizeof(T) == 1) {
    __builtin_amdgcn_raw_ptr_buffer_load_lds(window_at(base), lds, 1, at, 0, 0, 0);
  } else if constexpr (sizeof(T) == 4) {
    __builtin_amdgcn_raw_ptr_buffer_load_lds(window_at(base), lds, 4, at, 0, 0, 0);
  } else {
    static_assert(sizeof(T) == 16);
    __builtin_amdgcn_raw_ptr_buffer_load_lds(window_at(base), lds, 16, at, 0, 0, 0);
  }
}

// Waits for all but the wave's last `in_flight` copies, then for the block. barrier() would wait
// for every copy. The counter has six bits, and waiting for more is safe.
template <i32 in_flight>
PYHIP_DEVICE void barrier_after_copies() {
  asm volatile("s_waitcnt vmcnt(%0) lgkmcnt(0)\ns_barrier" : : "n"(min(in_flight, 63)) : "memory");
}
#endif

}  // namespace pyhip_aot::device
