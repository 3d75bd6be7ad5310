// prelude/nvidia/packed.h as host code.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// Rounding to f32 towards an odd last bit first makes the two roundings one.
template <class T = bf16>
u32 rounded_once(double exact) {
  const auto near = static_cast<f32>(exact);
  u32 bits = bit_cast<u32>(near);
  if (__builtin_isfinite(near) && near != exact && bits % 2 == 0) {
    bits += __builtin_fabs(near) < __builtin_fabs(exact) ? 1 : -1;
  }
  return rounded_bits<T>(bit_cast<f32>(bits));
}

// `half` takes the shift of one half of a pair.
template <class Half>
u32 in_both_halves(const Half& half) {
  return half(0) | half(16) << 16;
}

template <class T = bf16>
double half_of(u32 pair, u32 shift) {
  return to_f32(T{static_cast<u16>(pair >> shift)});
}

template <class T = bf16>
u32 multiply_pairs(u32 a, u32 b) {
  return in_both_halves(
      [&](u32 at) { return rounded_once<T>(half_of<T>(a, at) * half_of<T>(b, at)); });
}

template <class T>
u32 add_pairs(u32 a, u32 b) {
  return in_both_halves(
      [&](u32 at) { return rounded_once<T>(half_of<T>(a, at) + half_of<T>(b, at)); });
}

inline u32 both_of(u32 pair, i32 half) { return (pair >> 16 * half & 0xFFFF) * 0x10001; }

inline u32 multiply_add_pairs(u32 a, u32 b, u32 c) {
  return in_both_halves(
      [&](u32 at) { return rounded_once(half_of(a, at) * half_of(b, at) + half_of(c, at)); });
}

// As integers, magnitudes are in order, with the NaNs last.
template <class Pick>
u32 pick_magnitudes(u32 a, u32 b, const Pick& pick) {
  return in_both_halves([&](u32 at) {
    const u32 picked = pick(a >> at & 0x7FFF, b >> at & 0x7FFF);
    return picked > 0x7F80 ? 0x7FFF : picked | ((a ^ b) >> at & 0x8000);
  });
}

inline u32 larger_magnitudes(u32 a, u32 b) { return pick_magnitudes(a, b, max<u32>); }
inline u32 smaller_magnitudes(u32 a, u32 b) { return pick_magnitudes(a, b, min<u32>); }

// A nibble's top bit fills the byte with its sign.
inline u32 select_bytes(u32 low, u32 high, u32 nibbles) {
  u32 selected = 0;
  for (u32 i = 0; i < 4; ++i, nibbles >>= 4) {
    const u32 byte = permute_bytes(low, high, nibbles & 7) & 0xFF;
    selected |= ((nibbles & 8) != 0 ? byte / 0x80 * 0xFF : byte) << 8 * i;
  }
  return selected;
}

}  // namespace pyhip_aot::device::hopper
