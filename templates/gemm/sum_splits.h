// The second half of split-K: adds the partial sums in order, and finishes the result.
#pragma once

#include "common/output.h"
#include "common/splits.h"

namespace pyhip_aot::device::gemm {

struct RealSums {
  using Sums = Run;

  template <class Arguments>
  static PYHIP_DEVICE Run finished(const Arguments& /*p*/, Place /*place*/, const Run& sums) {
    return sums;
  }
};

// `partials` is [batch][split_k][m][n rounded up to whole runs], and a thread takes one run.
template <class Config, class Kind = RealSums>
struct SumSplits {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 row_runs = cdiv(p.n, Run::size);
    const u32 runs = row_runs * p.m;
    const u32 index = static_cast<u32>(block_x()) * Config::threads + thread_id();
    if (index >= runs) return;

    const i64 batch = block_y();
    const i64 stride = i64{runs} * Run::size;
    const auto total = sum_of_splits<typename Kind::Sums>(
        p.partials + batch * p.split_k * stride + index * Run::size, stride, p.split_k);
    const Output c = output_of(p).moved(batch * p.stride_c, batch * p.stride_bias);
    const Place place{index / row_runs, index % row_runs * Run::size};
    c.take(place, Kind::finished(p, place, total));
  }
};

}  // namespace pyhip_aot::device::gemm
