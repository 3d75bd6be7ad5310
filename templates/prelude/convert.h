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

}  // namespace pyhip_aot::device
