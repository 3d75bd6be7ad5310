// gather_columns. A block takes every `bands`-th band of rows.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::rows {

template <class Config>
struct GatherColumns {
  using Shared = NoShared;
  static constexpr u32 band_rows = 8;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const i32 column = block_x() * Config::threads + thread_id();
    if (column >= p.k) return;
    const u32 rows = p.m;
    const auto source = load_global<u32>(p.order + column);
    for (u32 first = block_y() * band_rows; first < rows; first += p.bands * band_rows) {
      u16 values[band_rows] = {};
      if (source < static_cast<u32>(p.columns)) {
        PYHIP_UNROLL
        for (u32 i = 0; i < band_rows; ++i)
          values[i] = load_global<u16>(static_cast<const u16*>(p.x) +
                                       min(first + i, rows - 1) * p.ldx + source);
      }
      PYHIP_UNROLL
      for (u32 i = 0; i < band_rows; ++i) {
        if (first + i < rows)
          store_global(static_cast<u16*>(p.y) + (first + i) * p.ldy + column, values[i]);
      }
    }
  }
};

}  // namespace pyhip_aot::device::rows
