// What a whole block works out together. All of it is in integers, so the order of the work has no
// say in a result.
#pragma once

#include "prelude/lanes.h"

namespace pyhip_aot::device::sample {

// Where amounts, added up from the largest key down, reach a target.
struct alignas(16) Cut {
  u32 key;
  u32 above;  // the amount of all larger keys
  u32 at;     // that of this key, or 0 if the target is never reached
  u32 unused;
};

template <i32 threads>
class Together {
  static constexpr i32 waves = threads / wave_size;

 public:
  template <class Join>
  PYHIP_DEVICE u64 joined(u64 own, const Join& join) {
    own = across_wave(own, join);
    if (lane_id() == 0) store_shared(&of_waves_[wave_id()], own);
    barrier();
    own = load_shared<u64>(&of_waves_[lane_id() % waves]);
    barrier();
    return across_lanes<1, waves>(own, join);
  }

  // for_each(visit) calls visit(key, a function for its amount) for the thread's items. Only keys
  // from `low` to `high` count. Each round spreads those over a bin for each thread, and keeps the
  // bin with the cut.
  template <class ForEach>
  PYHIP_DEVICE Cut cut(u32 low, u32 high, u32 target, const ForEach& for_each) {
    u32 above = 0;
    PYHIP_NO_UNROLL
    for (;;) {
      u32 shift = 0;
      while ((high - low) >> shift >= threads) ++shift;
      store_shared(&bins_[thread_id()], 0U);
      barrier();
      if (thread_id() == 0) store_shared(&found_, Cut{});
      for_each([&](u32 key, const auto& amount) {
        if (key - low <= high - low) add_shared(&bins_[(high - key) >> shift], amount());
      });
      barrier();
      const auto own = load_shared<u32>(&bins_[thread_id()]);
      const u32 before = above + sum_before(own);
      if (before < target && own >= target - before)
        store_shared(&found_, Cut{high - (thread_id() << shift), before, own, 0});
      barrier();
      const auto found = load_shared<Cut>(&found_);
      if (found.at == 0) return {low, 0, 0, 0};
      if (shift == 0) return found;
      high = found.key;
      low = high - min(high - low, (1U << shift) - 1);
      above = found.above;
    }
  }

 private:
  // Over the threads before this one.
  PYHIP_DEVICE u32 sum_before(u32 own) {
    u32 sum = own;
    PYHIP_UNROLL
    for (i32 step = 1; step < wave_size; step *= 2) {
      const u32 earlier = shuffle(sum, max(lane_id() - step, 0));
      sum += lane_id() >= step ? earlier : 0;
    }
    if (lane_id() == wave_size - 1) store_shared(&of_waves_[wave_id()], u64{sum});
    barrier();
    const auto of_wave = static_cast<u32>(load_shared<u64>(&of_waves_[lane_id() % waves]));
    return sum - own + across_lanes<1, waves>(lane_id() % waves < wave_id() ? of_wave : 0U, Sum{});
  }

  Cut found_;
  u64 of_waves_[waves];
  u32 bins_[threads];
};

}  // namespace pyhip_aot::device::sample
