// How 4-bit codes become wgmma's 16-bit register operand. A format gives:
//
//   Value, span            the operand's type, and how many codes of a row share their terms
//   Source                 the terms in memory, with row_offset(), after() and at_span() to move
//   Fetched, fetch()       those of one span of a row, as they are stored
//   Term, term()           those of a lane's upper and lower rows, a half word each
//   pairs()                the lane's two pairs of 16 codes
//   scales_sums, scale()   whether sums are scaled, since a scaled code would not be exact
//
// wgmma wants bytes t and t + 4 of the 16 codes from the t-th lane of a row. Taking just those
// leaves k in its order, so that TMA can bring the activations as they are.
#pragma once

#include "common/int4.h"
#include "common/mxfp4.h"
#include "prelude/fp8.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

using Pairs = Vector<u32, 2>;

// A constant that ptxas cannot see, and so keeps in a register rather than set one at each use.
PYHIP_DEVICE u32 in_register(u32 constant) {
  return shuffle_xor<1>(constant ^ lane_id()) ^ lane_id() ^ 1;
}

// E2M1 codes, and a scale byte for each span, which Scale::pair() widens.
template <class T, i32 span_values, class Scale>
class Fp4Weights {
 public:
  using Value = T;
  using Source = Matrix<const u8>;
  using Fetched = u32;
  using Term = u32;
  static constexpr i32 span = span_values;
  static constexpr bool scales_sums = false;

  static PYHIP_DEVICE i64 row_offset(const Source& scales, u32 row) {
    return scales.offset<i64>({row, 0});
  }

  static PYHIP_DEVICE Source after(Source scales, i64 offset) {
    scales.data += offset;
    return scales;
  }

  static PYHIP_DEVICE Source at_span(Source scales, i32 number) {
    scales.drop_columns(min(number, scales.columns - 1));
    return scales;
  }

  static PYHIP_DEVICE void prefetch(const Source& scales, u32 row) {
    prefetch_line(scales.data + row);
  }

  static PYHIP_DEVICE Fetched fetch(const Source& scales, u32 row) {
    return load_global<u8>(scales.data + row);
  }

  static PYHIP_DEVICE Term term(const Source& /*scales*/, Fetched upper, Fetched lower) {
    return Scale::pair(upper, lower);
  }

  // Each byte of the four values is looked up, with the sign set. An unmasked code with its own
  // sign set selects 0 in place of 1.
  PYHIP_DEVICE Pairs pairs(u32 first, u32 second, Term term, i32 half) const {
    const u32 codes = select_bytes(first, second, own_bytes_);
    const u32 magnitudes = codes & 0x7777;
    const u32 low = is_bf16 ? select_bytes(low_bytes_, 0xC0804000, magnitudes) : 0;
    const u32 high = select_bytes(high_bytes_, is_bf16 ? 0xC0C0C0C0 : 0xC6C4C2C0, magnitudes) -
                     0x80 * select_bytes(ones_, ones_, codes);
    return {multiply_pairs<T>(select_bytes(low, high, 0x5140), both_of(term, half)),
            multiply_pairs<T>(select_bytes(low, high, 0x7362), both_of(term, half))};
  }

 private:
  static constexpr bool is_bf16 = is_same<T, bf16>;

  u32 own_bytes_ = in_register(0x40) + 0x11 * OwnOperand::rank_in_row();
  u32 low_bytes_ = in_register(0xC0800000);  // of 0, 0.5, 1 and 1.5
  u32 high_bytes_ = in_register(is_bf16 ? 0xBFBFBF80 : 0xBEBCB880);
  u32 ones_ = in_register(0x01010101);
};

struct E8m0Scale {
  static PYHIP_DEVICE u32 pair(u32 upper, u32 lower) {
    return select_bytes(bit_cast<u32>(mxfp4::scale_value(upper)),
                        bit_cast<u32>(mxfp4::scale_value(lower)), 0x7632);
  }
};

template <class T>
struct E4m3Scale {
  static PYHIP_DEVICE u32 pair(u32 upper, u32 lower) {
    const Run scales = decode_four(upper | lower << 8);
    return pack_pair<T>(scales[0], scales[1]);
  }
};

using Mxfp4Weights = Fp4Weights<bf16, mxfp4::block_values, E8m0Scale>;

template <class T>
using Nvfp4Weights = Fp4Weights<T, 16, E4m3Scale<T>>;

// Unsigned codes, with a zero and a scale for each group. A span lies inside one group, and the
// zeros have the scales' stride.
template <class T, i32 span_values>
class Int4Weights {
 public:
  using Value = T;
  using Source = int4::Groups<T>;
  static constexpr i32 span = span_values;
  static constexpr bool scales_sums = true;

  struct Fetched {
    u32 scale;
    u32 zero;
  };

  struct alignas(8) Term {
    u32 addends;
    u32 scales;
  };

  static PYHIP_DEVICE i64 row_offset(const Source& groups, u32 row) {
    return row * groups.scales.stride;
  }

  static PYHIP_DEVICE Source after(Source groups, i64 offset) {
    groups.scales.data += offset;
    if (groups.zeros != nullptr) groups.zeros += offset;
    return groups;
  }

  static PYHIP_DEVICE Source at_span(const Source& groups, i32 number) {
    return groups.from(0, min(number / cdiv(groups.size, span), groups.scales.columns - 1));
  }

  static PYHIP_DEVICE void prefetch(const Source& groups, u32 row) {
    prefetch_line(groups.scales.data + row);
    prefetch_line(zeros_or_scales(groups) + row);
  }

  static PYHIP_DEVICE Fetched fetch(const Source& groups, u32 row) {
    return {load_global<u16>(groups.scales.data + row),
            load_global<u8>(zeros_or_scales(groups) + row)};
  }

  static PYHIP_DEVICE Term term(const Source& groups, Fetched upper, Fetched lower) {
    const auto addend = [&](u32 zero) {
      return f32{base + 15} - static_cast<f32>(groups.zeros != nullptr ? zero : int4::usual_zero);
    };
    return {pack_pair<T>(addend(upper.zero), addend(lower.zero)), upper.scale | lower.scale << 16};
  }

  // The product puts a byte's high code in the upper half. Under these bits a code reads as
  // code - 15 - base, and what must then be added is exact for any zero.
  PYHIP_DEVICE Pairs pairs(u32 first, u32 second, const Term& term, i32 half) const {
    const auto pair = [&](u32 word) {
      const u32 codes = select_bytes(word, 0, own_byte_) * 0x1001;
      return add_pairs<T>((codes & 0x000F000F) ^ negated_base_, both_of(term.addends, half));
    };
    return {pair(first), pair(second)};
  }

  static PYHIP_DEVICE f32 scale(const Term& term, i32 half) {
    return to_f32(T{static_cast<u16>(term.scales >> 16 * half)});
  }

 private:
  static constexpr u32 base = is_same<T, bf16> ? 128 : 1024;  // from where T counts in ones

  // Something to read where there are no zeros, since a branch would part the loads.
  static PYHIP_DEVICE const u8* zeros_or_scales(const Source& groups) {
    return groups.zeros != nullptr ? groups.zeros : reinterpret_cast<const u8*>(groups.scales.data);
  }

  u32 own_byte_ = in_register(0x4440) + OwnOperand::rank_in_row();
  u32 negated_base_ = in_register(is_same<T, bf16> ? 0xC30FC30F : 0xE40FE40F);
};

}  // namespace pyhip_aot::device::hopper
