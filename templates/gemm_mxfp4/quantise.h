// Q(a) into dense codes [m][k/2] and scales [m][k/32]. A thread takes eight values.
#pragma once

#include "common/mxfp4.h"

namespace pyhip_aot::device::gemm_mxfp4 {

template <class Config>
struct Quantise {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    constexpr u32 chunk_values = chunk_bytes / sizeof(bf16);
    const u32 row_chunks = p.k / chunk_values;
    const u32 chunks = row_chunks * p.m;
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();

    // Lanes past the end stay for the shuffles.
    const u32 source = min(index, chunks - 1);
    const bf16* values =
        p.a + source / row_chunks * p.lda + source % row_chunks * u64{chunk_values};
    const mxfp4::Quarter part = mxfp4::quantise_across_lanes(load_global<Chunk>(values));
    if (index >= chunks) return;
    store_global(p.a_codes + index * sizeof(part.codes), part.codes);
    if (index % 4 == 0) store_global(p.a_scales + index / 4, static_cast<u8>(part.scale));
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
