// The second half of split-K: adds the f32 partial sums in order, and rounds once.
#pragma once

#include "common/epilogue.h"

namespace pyhip_aot::device::gemm {

// `partials` is [split_k][m][n rounded up to whole runs], and a thread takes one run.
template <class Config>
struct SumSplits {
  using Shared = NoShared;

  struct OneRun {
    Place place;
    Run sums;

    template <class Visit>
    PYHIP_DEVICE void for_each_run(const Visit& visit) const {
      visit(place, sums);
    }
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 row_runs = cdiv(p.n, Run::size);
    const u32 runs = row_runs * p.m;
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    if (index >= runs) return;

    constexpr i32 batch = 8;  // loads in flight together
    OneRun total{{index / row_runs, index % row_runs * Run::size}, {}};
    for (i32 first = 0; first < p.split_k; first += batch) {
      Run parts[batch];
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const u64 split = min(first + i, p.split_k - 1);
        parts[i] = load_global<Run>(p.partials + (split * runs + index) * Run::size);
      }
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        PYHIP_UNROLL
        for (i32 j = 0; j < Run::size; ++j)
          total.sums[j] += first + i < p.split_k ? parts[i][j] : 0.0F;
      }
    }
    store_sums(total, Matrix<Element<Config::dtype>>{p.c, p.ldc, p.m, p.n});
  }
};

}  // namespace pyhip_aot::device::gemm
