// Narrowing of single values, over each form's pack_pair().
#pragma once

#include "prelude/types.h"

namespace pyhip_aot::device {

PYHIP_DEVICE f32 to_f32(f32 value) { return value; }

template <class T>
PYHIP_DEVICE T from_f32(f32 value) {
  if constexpr (is_same<T, f32>) {
    return value;
  } else {
    return T{static_cast<u16>(pack_pair<T>(value, 0.0F))};
  }
}

// Of two values that T holds exactly. Where bf16 has no conversion, this is much quicker.
template <class T>
PYHIP_DEVICE u32 pack_exact_pair(f32 low, f32 high) {
  if constexpr (is_same<T, bf16>) {
    return permute_bytes(bit_cast<u32>(low), bit_cast<u32>(high), 0x07060302);
  } else {
    return pack_pair<T>(low, high);
  }
}

}  // namespace pyhip_aot::device
