// Pipelines keep later tiles on their way while one is multiplied. next() returns the stage that
// holds the next tiles of a and b; finish() leaves shared memory free for other use.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

template <class LoaderA, class LoaderB>
struct OperandStage {
  typename LoaderA::Tile a;
  typename LoaderB::Tile b;
};

// Through registers, with one or two stages.
template <class LoaderA, class LoaderB, i32 stages>
class RegisterPipeline {
 public:
  static_assert(stages == 1 || stages == 2);
  using Stage = OperandStage<LoaderA, LoaderB>;
  using Shared = Stage[stages];

  PYHIP_DEVICE RegisterPipeline(Shared& shared, const typename LoaderA::Source& a,
                                const typename LoaderB::Source& b)
      : shared_(shared), a_(a), b_(b) {
    a_.fetch();
    keep_order();
    b_.fetch();
    if constexpr (stages == 2) refill(shared_[0]);
  }

  PYHIP_DEVICE const Stage& next() {
    barrier();
    if constexpr (stages == 1) {
      refill(shared_[0]);
      barrier();
      return shared_[0];
    } else {
      filling_ ^= 1;
      refill(shared_[filling_]);
      return shared_[filling_ ^ 1];
    }
  }

  PYHIP_DEVICE void finish() { barrier(); }

 private:
  // Each operand is fetched again before the other is waited for, so loads are always in flight.
  PYHIP_DEVICE void refill(Stage& stage) {
    keep_order();
    a_.store(stage.a);
    a_.fetch();
    keep_order();
    b_.store(stage.b);
    b_.fetch();
    keep_order();
  }

  Shared& shared_;
  LoaderA a_;
  LoaderB b_;
  u32 filling_ = 0;
};

#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
// Straight to LDS. One stage overlaps nothing, and suits a tile that spans all of k.
template <class LoaderA, class LoaderB, i32 stages>
class CopyPipeline {
 public:
  using Stage = OperandStage<LoaderA, LoaderB>;
  using Shared = Stage[stages];

  PYHIP_DEVICE CopyPipeline(Shared& shared, const typename LoaderA::Source& a,
                            const typename LoaderB::Source& b)
      : shared_(shared), a_(a), b_(b) {
    PYHIP_UNROLL
    for (i32 stage = 0; stage < stages - 1; ++stage) start_copies();
  }

  PYHIP_DEVICE const Stage& next() {
    if constexpr (stages >= 3) {
      // One barrier says both that this stage has landed and that the last one has been read.
      barrier_after_copies<(stages - 2) * copies>();
      start_copies();
    } else {
      barrier_after_copies<(stages - 1) * copies>();
      start_copies();
      barrier_after_copies<(stages - 1) * copies>();
    }
    return shared_[oldest_];
  }

  PYHIP_DEVICE void finish() { barrier_after_copies<0>(); }

 private:
  static constexpr i32 copies = LoaderA::copies + LoaderB::copies;

  PYHIP_DEVICE void start_copies() {
    a_.copy(shared_[oldest_].a);
    a_.advance();
    b_.copy(shared_[oldest_].b);
    b_.advance();
    keep_order();  // the waits count on each stage's copies staying together
    oldest_ = oldest_ + 1 == stages ? 0 : oldest_ + 1;
  }

  Shared& shared_;
  LoaderA a_;
  LoaderB b_;
  u32 oldest_ = 0;
};
#endif

template <bool async_copy>
struct PipelineFor {
  static_assert(!async_copy, "this target has no copies straight to shared memory");
  template <class LoaderA, class LoaderB, i32 stages>
  using Type = RegisterPipeline<LoaderA, LoaderB, stages>;
};

#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
template <>
struct PipelineFor<true> {
  template <class LoaderA, class LoaderB, i32 stages>
  using Type = CopyPipeline<LoaderA, LoaderB, stages>;
};
#endif

}  // namespace pyhip_aot::device
