#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::accumulate {

template <class Config>
struct Rows {
  using Shared = NoShared;
  static constexpr i64 max_blocks = 1024;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const i64 even_cols = (i64{p.cols} + 1) / 2;
    for (i64 row = block_x(); row < p.batch; row += max_blocks) {
      for (i64 col = thread_id(); col < p.cols; col += Config::threads) {
        f32* total = p.total + row * p.cols + col;
        f32 sum = load_global<f32>(total) + p.gain * load_global<f32>(p.x + row * p.ldx + col);
        if (p.shift != 0) sum += load_global<f32>(p.offsets + col);
        store_global(total, sum);
        if (col % 2 == 0) store_global(p.evens + row * even_cols + col / 2, sum);
      }
    }
  }
};

}  // namespace pyhip_aot::device::accumulate
