// topk_sigmoid: the best experts of the best groups. Each group has a team of lanes.
#pragma once

#include "common/routing.h"

namespace pyhip_aot::device::routing {

template <class Config>
class TopkSigmoid {
  using Arguments = typename Config::Arguments;

 public:
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& /*shared*/) {
    const i64 token = wave_token<Config>();
    if (token >= p.tokens) return;
    with_real_type(p.dtype, [&]<class T>(T) {
      const T* logits = static_cast<const T*>(p.logits) + token * p.ld_logits;
      const auto weight = [&](u32 id) { return sigmoid(to_f32(load_global<T>(logits + id))); };
      const auto score = [&](u32 id) { return weight(id) + load_global<f32>(p.bias + id); };

      const i32 size = p.experts / p.groups;
      const i32 group = lane_id() / p.team;
      const i32 first = min(group, p.groups - 1) * size;
      LaneExperts<decltype(score)> experts(score, first + lane_id() % p.team, p.team, first + size);
      if (p.topk_groups < p.groups && !is_kept(p, experts, group)) experts.withdraw();
      if (group >= p.groups) experts.withdraw();

      route(experts, p.topk, p.topk_ids + token * p.ld_ids, p.topk_weight + token * p.ld_weight,
            weight, [&](f32 sum) { return p.routed_scale / (sum + 1e-20F); });
    });
  }

 private:
  using TwoBest = Vector<f32, 2>;

  template <class Experts>
  static PYHIP_DEVICE bool is_kept(const Arguments& p, const Experts& experts, i32 group) {
    const auto join = [](TwoBest a, TwoBest b) {
      return TwoBest{{max(a[0], b[0]), max(min(a[0], b[0]), max(a[1], b[1]))}};
    };
    TwoBest best{{-infinity, -infinity}};
    experts.for_each([&](f32 score, u32 /*id*/) {
      best = join(best, {{Largest{}(score, -infinity), -infinity}});
    });
    best = across_small_team(best, join, p.team);
    const f32 own = best[0] + best[1];
    i32 better = 0;
    for (i32 other = 0; other < p.groups; ++other) {
      const f32 theirs = bit_cast<f32>(shuffle(bit_cast<u32>(own), other * p.team));
      better += rank_of(theirs, other) > rank_of(own, group) ? 1 : 0;
    }
    return better < p.topk_groups;
  }
};

}  // namespace pyhip_aot::device::routing
