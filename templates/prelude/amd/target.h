// What sets the AMD targets apart. The simulator forms share this file.
#pragma once

#include "prelude/types.h"

#if defined(PYHIP_AOT_GFX90A) || defined(PYHIP_AOT_GFX942) || defined(PYHIP_AOT_GFX950)
#define PYHIP_AOT_CDNA
#elif !defined(PYHIP_AOT_GFX1100) && !defined(PYHIP_AOT_GFX1201)
#error "prelude/amd/target.h does not describe this target"
#endif

#if defined(PYHIP_AOT_GFX950)
#define PYHIP_AOT_HAS_FP4         // scaled FP4 MFMA and conversions
#define PYHIP_AOT_HAS_ASYNC_COPY  // 16-byte loads straight to LDS
#endif

#if defined(PYHIP_AOT_GFX942) || defined(PYHIP_AOT_GFX950) || defined(PYHIP_AOT_GFX1201)
#define PYHIP_AOT_HAS_FP8  // matrix instructions; FNUZ on gfx942, and OCP on the others
#endif

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_CDNA)
inline constexpr i32 wave_size = 64;
#else
inline constexpr i32 wave_size = 32;
#endif

#if defined(PYHIP_AOT_GFX942) || defined(PYHIP_AOT_GFX950)
inline constexpr u32 xcds = 8;
#else
inline constexpr u32 xcds = 1;
#endif

#if defined(PYHIP_AOT_GFX950)
inline constexpr u32 lds_line_chunks = 16;  // reads use 64 banks
#else
inline constexpr u32 lds_line_chunks = 8;
#endif

// The compiler's own vectors, which it keeps in consecutive registers.
template <class T, i32 count>
using Native __attribute__((ext_vector_type(count))) = T;

// What a chunk's column is XORed with in LDS, so that the rows that an atom reads together fall
// in different banks.
template <u32 columns>
PYHIP_DEVICE u32 chunk_swizzle(u32 row) {
  constexpr u32 period = min(columns & (0 - columns), lds_line_chunks);
  const u32 line = row / (lds_line_chunks / period) % period;
  // One phase reads lines 0 and 3 at one column, and lines 1 and 2 at its neighbour.
  if constexpr (lds_line_chunks == 16 && period == 4) return 0b01'11'10'00U >> 2 * line & 3;
  return line;
}

}  // namespace pyhip_aot::device
