// What quantize's kernels share: eight values at a time in, and their codes out.
#pragma once

#include "common/chunks.h"
#include "common/output.h"
#include "prelude/fp8.h"
#include "prelude/lanes.h"

namespace pyhip_aot::device::quantize {

using Eight = Vector<f32, 8>;
inline constexpr u32 infinity_bits = 0x7F800000;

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

// As f32 bits, among which NaN and infinity sort above every finite value.
PYHIP_DEVICE u32 largest_magnitude(const Eight& values) {
  u32 largest = 0;
  PYHIP_UNROLL
  for (const f32 value : values.items) largest = max(largest, bit_cast<u32>(abs(value)));
  return largest;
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

// The scale of a group of FP8 values, and their codes.
class Fp8Group {
 public:
  template <class Arguments>
  PYHIP_DEVICE Fp8Group(const Arguments& p, u32 largest)
      : format_(p.format), scale_(bit_cast<f32>(largest) / format_.largest()) {
    if (scale_ < 0x1p-126F) scale_ = 1.0F;
    if (p.scale_rounding == symbol("pow2")) {
      scale_ = bit_cast<f32>((bit_cast<u32>(scale_) + 0x7FFFFF) & infinity_bits);
    }
    if (largest >= infinity_bits) scale_ = bit_cast<f32>(0x7FC00000U);
  }

  PYHIP_DEVICE f32 scale() const { return scale_; }

  PYHIP_DEVICE Vector<u32, 2> encode(const Eight& values) const {
    const f32 inverse = 1.0F / scale_;
    Vector<u32, 2> codes{};
    PYHIP_UNROLL
    for (i32 i = 0; i < 8; ++i) codes[i / 4] |= format_.encode(values[i] * inverse) << i % 4 * 8;
    return codes;
  }

 private:
  Fp8Format format_;
  f32 scale_;
};

}  // namespace pyhip_aot::device::quantize
