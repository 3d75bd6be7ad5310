// Copies a and b, whose rows TMA cannot address, to rows of an aligned pitch: first those of a,
// then those of b. A warp takes 256 values of a row.
#pragma once

#include "prelude/tma.h"

namespace pyhip_aot::device::gemm {

template <class Config>
struct WgmmaRealign {
  using Shared = NoShared;
  static constexpr i32 lane_pairs = 4;
  static constexpr i32 segment = 2 * lane_pairs * wave_size;

  static PYHIP_DEVICE void run(const typename Config::Arguments& arguments, Shared& /*shared*/) {
    const i32 segments = cdiv(arguments.k, segment);
    const i32 unit = block_x() * (Config::threads / wave_size) + wave_id();
    const i32 row = unit / segments;
    const i32 first = unit % segments * segment + 2 * lane_id();
    hopper::wait_for_previous_kernel();
    hopper::let_next_kernel_start();
    if (row >= arguments.m + arguments.n) return;

    const u16* from = row < arguments.m ? static_cast<const u16*>(arguments.a) + row * arguments.lda
                                        : static_cast<const u16*>(arguments.b) +
                                              (row - arguments.m) * arguments.ldb;
    u32 pairs[lane_pairs];
    PYHIP_UNROLL
    for (i32 i = 0; i < lane_pairs; ++i) {
      const i32 column = first + 2 * wave_size * i;
      const u32 low = column < arguments.k ? load_global<u16>(from + column) : 0;
      const u32 high = column + 1 < arguments.k ? load_global<u16>(from + (column + 1)) : 0;
      pairs[i] = low | high << 16;
    }
    u32* to = static_cast<u32*>(arguments.realigned) + row * (arguments.pitch / 2);
    PYHIP_UNROLL
    for (i32 i = 0; i < lane_pairs; ++i) {
      const i32 column = first + 2 * wave_size * i;
      if (column < arguments.pitch) store_global(to + column / 2, pairs[i]);
    }
  }
};

}  // namespace pyhip_aot::device::gemm
