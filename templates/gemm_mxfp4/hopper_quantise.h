// Writes a, or Q(a), as bf16 in the order of common/hopper/mxfp4_operands.h, each row padded with
// zeros to whole steps. A lane takes eight values, so half a warp takes one step of a row.
#pragma once

#include "common/hopper/mxfp4_operands.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::gemm_mxfp4 {

// Unless it `takes_any` a_format, it quantises. Besides gemm_mxfp4's formats there is
// 'bf16_pow2', which rounds the scales up.
template <class Config, bool takes_any>
class Prepare {
  using Arguments = typename Config::Arguments;
  static constexpr i32 step_chunks = hopper::mxfp4_step / 8, units = Config::threads / step_chunks;
  using Loaded = Share<in_reading_order(units, hopper::mxfp4_step, 8)>;
  // The chunks of a step, as (lane of a block, block), are stored transposed.
  using Stored =
      Share<Fragment(units, step_chunks, {{{4, 4, units}, 1}, {{4 * units, units, 1}, 0}})>;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& /*shared*/) {
    hopper::let_next_kernel_start();
    const i32 steps = cdiv(arguments.k, hopper::mxfp4_step);
    const i32 unit = block_x() * units + Loaded::row();
    const i32 row = unit / steps;
    const i32 column = unit % steps * hopper::mxfp4_step + Loaded::column();
    const bool inside = row < arguments.m && column < arguments.k;
    Chunk pairs = pairs_at(arguments, row, column, inside);

    // A 4x4 transpose between the blocks leaves the lane of block t with pair t of all four.
    trade<4>(pairs[0], pairs[1]);
    trade<4>(pairs[2], pairs[3]);
    trade<8>(pairs[0], pairs[2]);
    trade<8>(pairs[1], pairs[3]);
    const i32 chunk = Stored::column();
    if (row < arguments.m)
      store_global(static_cast<Chunk*>(arguments.quantised) + (i64{unit} * step_chunks + chunk),
                   pairs);
  }

 private:
  static PYHIP_DEVICE Chunk pairs_at(const Arguments& arguments, i32 row, i32 column, bool inside) {
    if constexpr (takes_any) {
      if (arguments.a_format == symbol("mxfp4")) return decoded(arguments, row, column, inside);
    }
    const bf16* source = static_cast<const bf16*>(arguments.a) + row * arguments.lda + column;
    if (inside) hopper::prefetch_line(source);
    hopper::wait_for_previous_kernel();
    const Chunk values = inside ? load_global<Chunk>(source) : Chunk{};
    if constexpr (takes_any) {
      using hopper::pair_of;
      if (arguments.a_format == symbol("unquantised"))
        return {pair_of(values, 0), pair_of(values, 1), pair_of(values, 2), pair_of(values, 3)};
    }
    u32 largest = hopper::largest_pair(values);
    largest = hopper::larger_magnitudes(largest, shuffle_xor<1>(largest));
    largest = hopper::larger_magnitudes(largest, shuffle_xor<2>(largest));
    bool rounds_up = false;
    if constexpr (takes_any) rounds_up = arguments.a_format == symbol("bf16_pow2");
    return hopper::BlockRounder(largest, rounds_up)(values);
  }

  static PYHIP_DEVICE Chunk decoded(const Arguments& p, i32 row, i32 column, bool inside) {
    hopper::wait_for_previous_kernel();
    if (!inside) return {};
    const u32 codes = load_global<u32>(static_cast<const u8*>(p.a) + row * p.lda + column / 2);
    const u32 scale = load_global<u8>(p.a_scale + row * p.lda_scale + column / mxfp4::block_values);
    return hopper::decode_pairs(codes, hopper::scale_pair(scale));
  }
};

template <class Config>
using WgmmaQuantise = Prepare<Config, false>;

template <class Config>
using WgmmaPrepare = Prepare<Config, true>;

}  // namespace pyhip_aot::device::gemm_mxfp4
