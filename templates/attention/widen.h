// Copies an FP8 tensor of aligned rows to a dense one of bf16, for the 16-bit kernels. Hopper's FP8
// products keep too few bits of a sum for the logits.
#pragma once

#include "common/attention/widen.h"
#include "common/chunks.h"

namespace pyhip_aot::device::attention {

// The grid's second axis is the batch.
template <class Config>
struct Widen {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 chunk = static_cast<u32>(block_x()) * Config::threads + thread_id();
    if (chunk >= static_cast<u32>(p.chunks)) return;
    const u32 row_chunks = p.channels / chunk_values<TargetFp8>;
    const u32 row = chunk / row_chunks;
    const auto raw = load_global<Chunk>(
        p.narrow + block_y() * p.batch_stride + row / p.heads * p.row_stride +
        row % p.heads * p.head_stride + chunk % row_chunks * chunk_values<TargetFp8>);
    bf16* const wide = p.wide + (i64{block_y()} * p.chunks + chunk) * chunk_values<TargetFp8>;
    store_global(wide, widened<bf16, TargetFp8>(raw, 0));
    store_global(wide + chunk_values<bf16>, widened<bf16, TargetFp8>(raw, 1));
  }
};

}  // namespace pyhip_aot::device::attention
