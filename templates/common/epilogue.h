// Rounds f32 sums once and writes them, leaving alone whatever lies outside the matrix.
#pragma once

#include "common/matrix.h"

namespace pyhip_aot::device {

template <class T>
PYHIP_DEVICE Vector<T, Run::size> rounded(const Run& run) {
  if constexpr (is_same<T, f32>) {
    return run;
  } else {
    const Vector<u32, 2> pairs{{pack_pair<T>(run[0], run[1]), pack_pair<T>(run[2], run[3])}};
    return bit_cast<Vector<T, Run::size>>(pairs);
  }
}

// `sums` is anything with for_each_run(), such as an Accumulator. Its places are relative to `c`.
template <class Sums, class T>
PYHIP_DEVICE void store_sums(const Sums& sums, const Matrix<T>& c) {
  const auto rows = static_cast<u32>(c.rows);
  const auto columns = static_cast<u32>(c.columns);
  const bool whole_runs =
      (reinterpret_cast<u64>(c.data) / sizeof(T) | c.stride | columns) % Run::size == 0;
  sums.for_each_run([&](Place place, const Run& run) {
    if (place.row >= rows || place.column >= columns) return;
    const Vector<T, Run::size> values = rounded<T>(run);
    T* first = c.at(place);
    if (whole_runs) {
      store_global(first, values);
      return;
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < Run::size; ++i) {
      if (place.column + i < columns) store_global(first + i, values[i]);
    }
  });
}

}  // namespace pyhip_aot::device
