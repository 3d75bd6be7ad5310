// The f32 partial sums that split-K leaves in the workspace.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// Adds, in order, the values at `first` of `splits` matrices that lie `stride` apart.
template <class Values = Run>
PYHIP_DEVICE Values sum_of_splits(const f32* first, i64 stride, i32 splits) {
  constexpr i32 in_flight = 8;
  if (splits == 1) return load_global<Values>(first);
  Values total{};
  for (i32 done = 0; done < splits; done += in_flight) {
    Values parts[in_flight];
    PYHIP_UNROLL
    for (i32 i = 0; i < in_flight; ++i) {
      parts[i] = load_global<Values>(first + min(done + i, splits - 1) * stride);
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < in_flight; ++i) {
      PYHIP_UNROLL
      for (i32 j = 0; j < Values::size; ++j) total[j] += done + i < splits ? parts[i][j] : 0;
    }
  }
  return total;
}

// A thread's place, where threads take a matrix's runs in order and the grid is folded.
template <i32 threads>
PYHIP_DEVICE Place run_in_rows(u32 block, u32 columns) {
  const u32 row_runs = cdiv<u32>(columns, Run::size);
  const u64 first = u64{block} * threads;
  const auto first_row = static_cast<u32>(first / row_runs);
  const u32 run = static_cast<u32>(first - u64{first_row} * row_runs) + thread_id();
  return {first_row + run / row_runs, run % row_runs * Run::size};
}

}  // namespace pyhip_aot::device
