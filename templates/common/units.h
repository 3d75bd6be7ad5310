// A unit is what a thread moves in one access: 16 bytes where rows are aligned, else one element.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// Calls body(T{}) for the type that `dtype` names. Small kernels serve every type in this way.
template <class Body>
PYHIP_DEVICE void with_half_type(i32 dtype, const Body& body) {
  if (dtype == symbol("bf16")) return body(bf16{});
  body(fp16{});
}

template <class Body>
PYHIP_DEVICE void with_real_type(i32 dtype, const Body& body) {
  if (dtype == symbol("f32")) return body(f32{});
  with_half_type(dtype, body);
}

// One element of a tensor whose type is known only at run time.
PYHIP_DEVICE f32 load_real(const void* tensor, i32 dtype, i64 index) {
  f32 value = 0;
  with_real_type(dtype, [&]<class T>(T) {
    value = to_f32(load_global<T>(static_cast<const T*>(tensor) + index));
  });
  return value;
}

template <class T, i32 width>
struct Unit {
  using Values = Vector<f32, width>;

  // Whole words keep two 16-bit values in one register.
  Vector<Either<(width > 1), u32, T>, (width > 1) ? width * sizeof(T) / 4 : 1> raw = {};

  static PYHIP_DEVICE Unit load(const T* first) { return {load_global<decltype(raw)>(first)}; }
  PYHIP_DEVICE void store(T* first) const { store_global(first, raw); }

  static PYHIP_DEVICE Unit rounding(const Values& values) {
    Unit unit;
    PYHIP_UNROLL
    for (i32 i = 0; i < decltype(raw)::size; ++i) {
      if constexpr (width == 1) {
        unit.raw[i] = from_f32<T>(values[i]);
      } else if constexpr (is_same<T, f32>) {
        unit.raw[i] = bit_cast<u32>(values[i]);
      } else {
        unit.raw[i] = pack_pair<T>(values[2 * i], values[2 * i + 1]);
      }
    }
    return unit;
  }

  // Stops the compiler from keeping values() from an earlier use, in twice the registers.
  PYHIP_DEVICE void pin_words() {
    if constexpr (width > 1) {
      PYHIP_UNROLL
      for (u32& word : raw.items) pin(word);
    }
  }

  PYHIP_DEVICE Values values() const {
    const auto elements = bit_cast<Vector<T, width>>(raw);
    Values values{};
    PYHIP_UNROLL
    for (i32 i = 0; i < width; ++i) values[i] = to_f32(elements[i]);
    return values;
  }
};

template <class Config, class T>
inline constexpr i32 unit_width = Config::takes_any != 0 ? 1 : chunk_bytes / sizeof(T);

// change(a[i], others[i]...) for each i.
template <class Change, i32 width, class... Others>
PYHIP_DEVICE Vector<f32, width> each(const Change& change, const Vector<f32, width>& a,
                                     const Others&... others) {
  Vector<f32, width> result{};
  PYHIP_UNROLL
  for (i32 i = 0; i < width; ++i) result[i] = change(a[i], others[i]...);
  return result;
}

}  // namespace pyhip_aot::device
