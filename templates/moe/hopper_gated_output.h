// h from pieces whose first eight columns are gates, and whose last eight are the matching ups. A
// lane so has both, and the sums never reach memory.
#pragma once

#include "common/tma/swapped_output.h"

namespace pyhip_aot::device::moe {

template <i32 block_n>
struct GatedOutput {
  Output h;  // from the block's corner on, with an even number of columns
  const hopper::SharedTerms<block_n>& terms;

  // For a whole warp.
  template <i32 count>
  PYHIP_DEVICE void store(const hopper::Piece (&pieces)[count]) const {
    using Sums = hopper::Piece::Own;
    using Stored = Share<hopper::one_matrix()>;
    Vector<f32, 2 * count> gates{};
    Vector<f32, 2 * count> ups{};
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) {
      const Run run = hopper::with_terms(pieces[i], terms);
      PYHIP_UNROLL
      for (i32 r = 0; r < Sums::rows; ++r) {
        gates[2 * i + r] = run[Sums::value_at(r, 0)];
        ups[2 * i + r] = run[Sums::value_at(r, 1)];
      }
    }
    const auto values = gated(h.activation, gates, ups);
    PYHIP_UNROLL
    for (i32 i = 0; i < count; ++i) {
      const f32 low = values[2 * i], high = values[2 * i + 1];
      const u32 pair = hopper::transpose_matrix(
          h.dtype == symbol("bf16") ? pack_pair<bf16>(low, high) : pack_pair<fp16>(low, high));
      const i32 row = pieces[i].row + Stored::row();
      const i32 column = pieces[i].column / 2 + Stored::column();
      if (pieces[i].exists && row < h.rows && column < h.columns)
        store_global(static_cast<u16*>(h.data) + row * h.stride + column, pair);
    }
  }
};

}  // namespace pyhip_aot::device::moe
