// The second half of split-K: adds the f32 partial sums in order, and finishes the result.
#pragma once

#include "common/output.h"

namespace pyhip_aot::device::gemm {

// `partials` is [batch][split_k][m][n rounded up to whole runs], and a thread takes one run.
template <class Config>
struct SumSplits {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 row_runs = cdiv(p.n, Run::size);
    const u32 runs = row_runs * p.m;
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    if (index >= runs) return;

    constexpr i32 in_flight = 8;
    const i64 batch = block_y();
    Run total{};
    for (i32 first = 0; first < p.split_k; first += in_flight) {
      Run parts[in_flight];
      PYHIP_UNROLL
      for (i32 i = 0; i < in_flight; ++i) {
        const u64 split = batch * p.split_k + min(first + i, p.split_k - 1);
        parts[i] = load_global<Run>(p.partials + (split * runs + index) * Run::size);
      }
      PYHIP_UNROLL
      for (i32 i = 0; i < in_flight; ++i) {
        PYHIP_UNROLL
        for (i32 j = 0; j < Run::size; ++j) total[j] += first + i < p.split_k ? parts[i][j] : 0.0F;
      }
    }
    const Output c = output_of(p).moved(batch * p.stride_c, batch * p.stride_bias);
    c.take({index / row_runs, index % row_runs * Run::size}, total);
  }
};

}  // namespace pyhip_aot::device::gemm
