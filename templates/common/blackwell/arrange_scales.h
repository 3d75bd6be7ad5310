// Copies scale bytes of any layout to the workspace as scale_layout=128x4, with zeros for padding.
// A thread writes 16 bytes: a word for each of four rows. The grid's second axis is a or b.
#pragma once

#include "common/matrix.h"

namespace pyhip_aot::device::blackwell {

template <class Config>
struct ArrangeScales {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const bool is_b = block_y() + p.first_operand == 1;
    const Matrix<const u8> scales{is_b ? p.b_scale : p.a_scale, is_b ? p.ldb_scale : p.lda_scale,
                                  is_b ? p.n : p.m, p.groups, scale_order(p.scale_layout)};
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    const u32 atom = index / 32, words = cdiv(p.groups, 4);
    const Place first{atom / words * 128 + index % 32, atom % words * 4};
    if (atom / words >= cdiv<u32>(scales.rows, 128)) return;

    Chunk arranged{};
    PYHIP_UNROLL
    for (u32 i = 0; i < chunk_bytes; ++i) {
      const Place place{first.row + i / 4 * 32, first.column + i % 4};
      if (place.row < static_cast<u32>(scales.rows) && place.column < static_cast<u32>(p.groups))
        arranged[i / 4] |= u32{load_global<u8>(scales.at(place))} << i % 4 * 8;
    }
    store_global(static_cast<Chunk*>(is_b ? p.b_atoms : p.a_atoms) + index, arranged);
  }
};

}  // namespace pyhip_aot::device::blackwell
