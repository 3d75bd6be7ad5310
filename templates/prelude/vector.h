// Values that move between registers and memory in one access.
#pragma once

#include "prelude/types.h"

// The simulator gains nothing from unrolling, and compiles much faster without it.
#if defined(PYHIP_AOT_SIM)
#define PYHIP_UNROLL
#else
#define PYHIP_UNROLL _Pragma("unroll")
#endif

namespace pyhip_aot::device {

template <class T, i32 count>
struct alignas(sizeof(T) * count < 16 ? sizeof(T) * count : 16) Vector {
  static constexpr i32 size = count;
  T items[count];

  PYHIP_DEVICE constexpr T& operator[](i32 index) { return items[index]; }
  PYHIP_DEVICE constexpr const T& operator[](i32 index) const { return items[index]; }
};

// The widest access of every target: 16 bytes, such as eight 16-bit values or 32 FP4 codes.
using Chunk = Vector<u32, 4>;
inline constexpr i32 chunk_bytes = 16;

}  // namespace pyhip_aot::device
