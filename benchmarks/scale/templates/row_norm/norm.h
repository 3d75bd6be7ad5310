#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::row_norm {

template <class Config>
struct Norm {
  using Value = Element<Config::dtype>;

  struct Shared {
    f32 sums[Config::threads];
  };

  template <class Visit>
  static PYHIP_DEVICE void for_own_columns(i32 cols, const Visit& visit) {
    PYHIP_NO_UNROLL
    for (i32 first = thread_id(); first < cols; first += Config::unroll * Config::threads) {
      PYHIP_UNROLL
      for (i32 i = 0; i < Config::unroll; ++i) {
        if (const i32 col = first + i * Config::threads; col < cols) visit(col);
      }
    }
  }

  static PYHIP_DEVICE f32 block_sum(f32 own, Shared& shared) {
    barrier();
    store_shared(&shared.sums[thread_id()], own);
    PYHIP_NO_UNROLL
    for (i32 half = Config::threads / 2; half > 0; half /= 2) {
      barrier();
      if (thread_id() < half) {
        own += load_shared<f32>(&shared.sums[thread_id() + half]);
        store_shared(&shared.sums[thread_id()], own);
      }
    }
    barrier();
    return load_shared<f32>(&shared.sums[0]);
  }

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    const i32 cols = Config::fixed_cols > 0 ? Config::fixed_cols : p.cols;
    for (i64 row = block_x(); row < p.rows; row += p.blocks) {
      const auto x = [&](i32 col) { return to_f32(load_global<Value>(p.x + row * p.ldx + col)); };
      f32 squares = 0;
      for_own_columns(cols, [&](i32 col) { squares += x(col) * x(col); });
      const f32 scale = 1 / __builtin_sqrtf(block_sum(squares, shared) / cols + p.eps);
      for_own_columns(cols, [&](i32 col) {
        const f32 weight = to_f32(load_global<Value>(p.weight + col));
        store_global(p.y + row * p.ldy + col, from_f32<Value>(x(col) * scale * weight));
      });
    }
  }
};

}  // namespace pyhip_aot::device::row_norm
