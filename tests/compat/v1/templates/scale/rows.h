#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::scale {

template <class Config>
struct Rows {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const f32 factor = p.sign == symbol("minus") ? -p.factor : p.factor;
    for (i64 row = block_x(); row < p.rows; row += p.blocks) {
      for (i32 col = thread_id(); col < p.cols; col += Config::threads)
        store_global(p.y + row * p.ldy + col, factor * load_global<f32>(p.x + row * p.ldx + col));
    }
  }
};

}  // namespace pyhip_aot::device::scale
