// Writes Q(a) as dense bf16, from an a_format of 'bf16', 'mxfp4', or 'bf16_pow2', which rounds the
// scales up. A thread takes eight values.
#pragma once

#include "gemm_mxfp4/hopper_rounder.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config>
class WgmmaPrepare {
  using Arguments = typename Config::Arguments;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    hopper::let_next_kernel_start();
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    const u32 row_chunks = p.k / 8;
    const Place place{min<u32>(index / row_chunks, p.m - 1), index % row_chunks * 8};
    const Chunk values = p.a_format == symbol("mxfp4") ? decoded(p, place) : rounded(p, place);
    if (index / row_chunks < static_cast<u32>(p.m))
      store_global(static_cast<Chunk*>(p.quantised) + index, values);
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
    const u32 scale =
        load_global<u8>(p.a_scale + place.row * p.lda_scale + place.column / mxfp4::block_values);
    return mxfp4::Decoder(mxfp4::scale_value(scale))(codes);
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
