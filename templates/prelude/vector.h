// Values that move between registers and memory in one access.
#pragma once

#include "prelude/types.h"

// The simulator gains nothing from unrolling, and compiles much faster without it.
#if defined(PYHIP_AOT_SIM)
#define PYHIP_UNROLL
#define PYHIP_UNROLL_BY(count)
#else
#define PYHIP_UNROLL _Pragma("unroll")
#define PYHIP_PRAGMA(text) _Pragma(#text)
#define PYHIP_UNROLL_BY(count) PYHIP_PRAGMA(unroll count)
#endif
#define PYHIP_NO_UNROLL _Pragma("unroll 1")

// For a lambda that is part of a main loop. Optimised on its own first, it costs registers there.
#define PYHIP_INLINE __attribute__((always_inline))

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

// Four results that lie side by side in one row.
using Run = Vector<f32, 4>;

// A position inside a tile.
struct Place {
  u32 row;
  u32 column;
};

// load_if() and copy_if() reach this far past their base.
inline constexpr u32 window_bytes = 0x7FFFFFFF;

}  // namespace pyhip_aot::device
