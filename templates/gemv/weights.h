// The formats of gemv's weights. A thread fetches a Piece of a row, which is 16 bytes of it, and
// multiplies that by a Factor made of as many values of a.
#pragma once

#include "common/units.h"
#include "prelude/prefetch.h"

namespace pyhip_aot::device::gemv {

template <class T>
PYHIP_DEVICE f32 value_of(const Chunk& chunk, i32 i) {
  const u32 pair = chunk[i / 2];
  if constexpr (is_same<T, bf16>) return bit_cast<f32>(i % 2 == 0 ? pair << 16 : pair & 0xFFFF0000);
  return to_f32(bit_cast<Vector<T, 2>>(pair)[i % 2]);
}

template <class T>
struct PlainWeights {
  static constexpr i32 width = 8;
  using Piece = Chunk;

  template <class Arguments>
  static PYHIP_DEVICE void prefetch(const Arguments& p, i64 row) {
    prefetch_bytes(p.b + row * p.b_pitch, p.early_bytes);
  }

  // Of `count` rows from `row` on.
  template <i32 count, class Arguments>
  static PYHIP_DEVICE void fetch(const Arguments& p, i32 row, i32 piece, Piece* pieces) {
    const u8* codes = p.b + i64{row} * p.b_pitch + piece * chunk_bytes;
    PYHIP_UNROLL
    for (i32 j = 0; j < count; ++j, codes += p.b_pitch) pieces[j] = load_global<Chunk>(codes);
  }

  class Factor {
   public:
    template <class Arguments>
    PYHIP_DEVICE Factor(const Arguments& /*p*/, const Vector<f32, width>& values)
        : values_(values) {}

    PYHIP_DEVICE f32 add_product(f32 sum, const Piece& piece) const {
      PYHIP_UNROLL
      for (i32 i = 0; i < width; ++i) sum += values_[i] * value_of<T>(piece, i);
      return sum;
    }

   private:
    Vector<f32, width> values_;
  };
};

// A code is never converted. It is put in the mantissa of 1, as 1 + code / 256 or 1 + code / 16,
// and the values of a make up for that divisor. What the ones add is the same for every row.
template <class T>
struct Int4Weights {
  static constexpr i32 width = 32;

  struct Piece {
    Chunk codes;
    u32 scale;
    u32 zero;
  };

  template <class Arguments>
  static PYHIP_DEVICE void prefetch(const Arguments& p, i64 row) {
    const i32 groups = cdiv(p.k, p.group);
    prefetch_bytes(p.b + row * p.b_pitch, p.early_bytes);
    prefetch_bytes(p.b_scale + row * p.ldb_scale, groups * sizeof(T));
    if (p.b_zero != nullptr) prefetch_bytes(p.b_zero + row * p.ldb_zero, groups);
  }

  template <i32 count, class Arguments>
  static PYHIP_DEVICE void fetch(const Arguments& p, i32 row, i32 piece, Piece* pieces) {
    const u32 group = static_cast<u32>(piece) / static_cast<u32>(p.group / width);
    const u8* codes = p.b + i64{row} * p.b_pitch + piece * chunk_bytes;
    const T* scale = p.b_scale + i64{row} * p.ldb_scale + group;
    PYHIP_UNROLL
    for (i32 j = 0; j < count; ++j, codes += p.b_pitch, scale += p.ldb_scale)
      pieces[j] = {load_global<Chunk>(codes), load_global<u16>(scale), 0};
    // With no zeros these go unused. A branch would put each load just before its use.
    const u32 zero_pitch = p.b_zero != nullptr ? p.ldb_zero : 0;
    const u8* zero = p.b_zero != nullptr ? p.b_zero + i64{row} * zero_pitch + group : p.b;
    PYHIP_UNROLL
    for (i32 j = 0; j < count; ++j, zero += zero_pitch) pieces[j].zero = load_global<u8>(zero);
  }

  class Factor {
   public:
    // An instruction takes one constant, so the other is an argument, which stays in a register.
    template <class Arguments>
    PYHIP_DEVICE Factor(const Arguments& p, const Vector<f32, width>& values)
        : one_(p.bits_of_one) {
      PYHIP_UNROLL
      for (i32 i = 0; i < width; ++i) {
        scaled_[i] = values[i] * (i % 2 == 0 ? 256.0F : 16.0F);
        total_ += values[i];
        surplus_ += scaled_[i];
      }
      if (p.b_zero == nullptr) {
        surplus_ += 8 * total_;
        total_ = 0;
      }
    }

    PYHIP_DEVICE f32 add_product(f32 sum, const Piece& piece) const {
      constexpr i32 low_bit = 15;  // where the mantissa counts in 256ths
      f32 own = -surplus_;
      PYHIP_UNROLL
      for (i32 byte = 0; byte < width / 2; ++byte) {
        const i32 up = low_bit - byte % 4 * 8;
        const u32 pair = up > 0 ? piece.codes[byte / 4] << up : piece.codes[byte / 4] >> -up;
        own += scaled_[2 * byte] * bit_cast<f32>((pair & 0xFU << low_bit) | one_);
        own += scaled_[2 * byte + 1] * bit_cast<f32>((pair & 0xF0U << low_bit) | one_);
      }
      return sum + (own - static_cast<f32>(piece.zero) * total_) *
                       to_f32(T{static_cast<u16>(piece.scale)});
    }

   private:
    Vector<f32, width> scaled_ = {};
    f32 total_ = 0;
    f32 surplus_ = 0;  // from the ones, and from a zero that no tensor gives
    u32 one_;
  };
};

}  // namespace pyhip_aot::device::gemv
