// Writes Q(a) as dense bf16, from an a_format of 'bf16', 'mxfp4', or 'bf16_pow2', which rounds the
// scales up. A thread takes eight values. Rows `in_blocks` are in the order of hopper_block_loop.h,
// and padded with zeros to its steps.
#pragma once

#include "common/matrix.h"
#include "gemm_mxfp4/hopper_block_loop.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config>
class WgmmaPrepare {
  using Arguments = typename Config::Arguments;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    hopper::let_next_kernel_start();
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    const u32 row_chunks = Config::in_blocks != 0 ? cdiv(p.k, 128) * 16 : p.k / 8;
    const u32 column = index % row_chunks * 8;
    const Place place{min<u32>(index / row_chunks, p.m - 1), min<u32>(column, p.k - 8)};
    const bool has_row = index / row_chunks < static_cast<u32>(p.m);
    Chunk* const chunks = static_cast<Chunk*>(p.quantised);
    if constexpr (Config::in_blocks != 0) {
      const Chunk values = rounded(p, place);
      Chunk pairs = column == place.column ? hopper::in_pairs(values) : Chunk{};
      // A 4x4 transpose between the blocks leaves the lane of block t with pair t of all four.
      trade<4>(pairs[0], pairs[1]);
      trade<4>(pairs[2], pairs[3]);
      trade<8>(pairs[0], pairs[2]);
      trade<8>(pairs[1], pairs[3]);
      if (has_row) store_global(chunks + (index / 16 * 16 + index % 4 * 4 + index / 4 % 4), pairs);
    } else {
      const Chunk values = p.a_format == symbol("mxfp4") ? decoded(p, place) : rounded(p, place);
      if (has_row) store_global(chunks + index, values);
    }
  }

 private:
  static PYHIP_DEVICE Chunk rounded(const Arguments& p, Place place) {
    const bf16* source = static_cast<const bf16*>(p.a) + place.row * p.lda + place.column;
    hopper::prefetch_line(source);
    hopper::wait_for_previous_kernel();
    const auto values = load_global<Chunk>(source);
    const u32 largest = across_lanes<1, 4>(
        hopper::largest_pair(values), [](u32 a, u32 b) { return hopper::larger_magnitudes(a, b); });
    return hopper::BlockRounder(largest, p.a_format == symbol("bf16_pow2"))(values);
  }

  static PYHIP_DEVICE Chunk decoded(const Arguments& p, Place place) {
    hopper::wait_for_previous_kernel();
    const u32 codes =
        load_global<u32>(static_cast<const u8*>(p.a) + place.row * p.lda + place.column / 2);
    const Matrix<const u8> scales{p.a_scale, p.lda_scale, 0, 0, scale_order(p.scale_layout)};
    const u32 scale = load_global<u8>(scales.at({place.row, place.column / mxfp4::block_values}));
    return mxfp4::Decoder(mxfp4::scale_value(scale))(codes);
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
