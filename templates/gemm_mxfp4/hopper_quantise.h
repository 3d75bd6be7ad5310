// Writes Q(a) as bf16 in the order of common/hopper/mxfp4_operands.h, each row padded with zeros to
// whole steps. A lane takes eight values, so half a warp takes one step of a row.
#pragma once

#include "common/hopper/mxfp4_operands.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config>
class WgmmaQuantise {
 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& arguments, Shared& /*shared*/) {
    hopper::let_next_kernel_start();
    const i32 steps = cdiv(arguments.k, hopper::mxfp4_step);
    const i32 unit = block_x() * (Config::threads / 16) + thread_id() / 16;
    const i32 row = unit / steps;
    const i32 column = unit % steps * hopper::mxfp4_step + lane_id() % 16 * 8;
    const bool inside = row < arguments.m && column < arguments.k;
    const bf16* source = arguments.a + row * arguments.lda + column;
    if (inside) hopper::prefetch_line(source);
    hopper::wait_for_previous_kernel();

    const Chunk values = inside ? load_global<Chunk>(source) : Chunk{};
    u32 largest = hopper::largest_pair(values);
    largest = hopper::larger_magnitudes(largest, shuffle_xor<1>(largest));
    largest = hopper::larger_magnitudes(largest, shuffle_xor<2>(largest));
    Chunk pairs = hopper::BlockRounder(largest)(values);

    // A 4x4 transpose between the blocks leaves the lane of block t with pair t of all four.
    trade<4>(pairs[0], pairs[1]);
    trade<4>(pairs[2], pairs[3]);
    trade<8>(pairs[0], pairs[2]);
    trade<8>(pairs[1], pairs[3]);
    const i32 chunk = lane_id() % 4 * 4 + lane_id() % 16 / 4;
    if (row < arguments.m)
      store_global(static_cast<Chunk*>(arguments.quantised) + (i64{unit} * 16 + chunk), pairs);
  }

 private:
  // The lower lane's `second` changes places with the upper lane's `first`.
  template <i32 distance>
  static PYHIP_DEVICE void trade(u32& first, u32& second) {
    const bool upper = (lane_id() & distance) != 0;
    const u32 received = shuffle_xor<distance>(upper ? first : second);
    first = upper ? received : first;
    second = upper ? second : received;
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
