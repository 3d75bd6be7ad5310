// topk_softmax: the largest logits, weighted by the softmax over all of them.
#pragma once

#include "common/routing.h"

namespace pyhip_aot::device::routing {

template <class Config>
struct TopkSoftmax {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const i64 token = wave_token<Config>();
    if (token >= p.tokens) return;
    with_real_type(p.dtype, [&]<class T>(T) {
      const T* logits = static_cast<const T*>(p.logits) + token * p.ld_logits;
      const auto logit = [&](u32 id) { return to_f32(load_global<T>(logits + id)); };
      const LaneExperts<decltype(logit)> experts(logit, lane_id(), wave_size, p.experts);

      f32 largest = lowest_f32;  // not -inf, which a row of -inf would turn into NaN
      experts.for_each([&](f32 value, u32 /*id*/) { largest = Largest{}(largest, value); });
      largest = across_wave(largest, Largest{});
      const auto exponential = [&](f32 value) { return exp2((value - largest) * log2_e); };
      f32 total = 0;
      experts.for_each([&](f32 value, u32 /*id*/) { total += exponential(value); });
      total = across_wave(total, Sum{});
      const f32 share = total == 0 ? 0.0F : 1 / total;

      route(
          experts, p.topk, p.topk_ids + token * p.ld_ids, p.topk_weight + token * p.ld_weight,
          [&](u32 id) { return exponential(logit(id)) * share; },
          [&](f32 sum) { return p.renormalize != 0 && sum != 0 ? 1 / sum : 1.0F; });
    });
  }
};

}  // namespace pyhip_aot::device::routing
