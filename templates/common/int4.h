// Unsigned 4-bit codes, with a scale and a zero for each group of a row.
#pragma once

#include "common/matrix.h"

namespace pyhip_aot::device::int4 {

inline constexpr u32 usual_zero = 8;

template <class T>
struct Groups {
  Matrix<const T> scales;
  const u8* zeros;  // null where they are all the usual one
  i64 zero_stride;
  i32 size;

  PYHIP_DEVICE Groups from(i32 row, i32 group) const {
    return {scales.block(row, group, scales.rows, scales.columns),
            zeros != nullptr ? zeros + row * zero_stride + group : nullptr, zero_stride, size};
  }
};

template <class T, class Arguments>
PYHIP_DEVICE Groups<T> groups_of(const Arguments& p) {
  return {{p.b_scale, p.ldb_scale, p.n, cdiv(p.k, p.group)}, p.b_zero, p.ldb_zero, p.group};
}

}  // namespace pyhip_aot::device::int4
