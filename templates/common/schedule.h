// A schedule is the main loop of a BlockGemm: it orders the copies to shared memory, the loads of
// operands from there, and the products. It gives:
//
//   Pipeline<Config, LoaderA, LoaderB, async_copy>    one of pipeline.h, or its own
//   run<block_k>(sums, pipeline, k)                   adds every step; k may be 0, or end in a step
#pragma once

#include "common/accumulator.h"
#include "common/pipeline.h"

namespace pyhip_aot::device {

// Every wave waits for a stage, and then loads and multiplies its slices one after another.
struct InOrder {
  template <class Config, class LoaderA, class LoaderB, bool async_copy>
  using Pipeline =
      typename PipelineFor<async_copy>::template Type<LoaderA, LoaderB, Config::stages>;

  template <i32 block_k, class Sums, class Stages>
  static PYHIP_DEVICE void run(Sums& sums, Stages& pipeline, i32 k) {
    PYHIP_NO_UNROLL
    for (i32 left = k; left > 0; left -= block_k) {
      const auto& stage = pipeline.next();
      mma(sums, stage.a, stage.b);
    }
    pipeline.finish();
  }
};

}  // namespace pyhip_aot::device
