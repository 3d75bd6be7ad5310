// What quantize's kernels share: eight values at a time in, and their codes out.
#pragma once

#include "common/byte_group.h"
#include "common/chunks.h"
#include "common/output.h"
#include "prelude/lanes.h"

namespace pyhip_aot::device::quantize {

using Eight = Vector<f32, 8>;

// From x[row, column] on, with zeros past the end of the row.
template <class Arguments>
PYHIP_DEVICE Eight load_eight(const Arguments& p, u32 row, u32 column) {
  const u8* first = static_cast<const u8*>(p.x) + (row * p.ldx + column) * bytes_of(p.dtype);
  const i32 count = p.k - static_cast<i32>(column);
  if (count >= 8 && reinterpret_cast<u64>(first) % chunk_bytes == 0) {
    const auto low = load_global<Chunk>(first);
    if (p.dtype == symbol("bf16")) return from_chunk<bf16>(low);
    if (p.dtype == symbol("fp16")) return from_chunk<fp16>(low);
    return bit_cast<Eight>(Vector<Chunk, 2>{{low, load_global<Chunk>(first + chunk_bytes)}});
  }
  Eight values{};
  PYHIP_UNROLL
  for (i32 i = 0; i < 8; ++i) {
    if (i < count) values[i] = load_real(first, p.dtype, i);
  }
  return values;
}

// The first `count` bytes, or all of them.
template <i32 words>
PYHIP_DEVICE void store_codes(u8* first, const Vector<u32, words>& codes, i32 count) {
  if (count >= 4 * words && reinterpret_cast<u64>(first) % sizeof(codes) == 0) {
    return store_global(first, codes);
  }
  PYHIP_UNROLL
  for (i32 i = 0; i < 4 * words; ++i) {
    if (i < count) store_global(first + i, static_cast<u8>(codes[i / 4] >> i % 4 * 8));
  }
}

}  // namespace pyhip_aot::device::quantize
