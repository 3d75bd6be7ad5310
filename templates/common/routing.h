// Choosing a token's experts. A wave takes one token, and finds one expert in each round.
#pragma once

#include "common/long_grid.h"
#include "common/team.h"
#include "common/units.h"
#include "prelude/math.h"

namespace pyhip_aot::device::routing {

template <class Config>
PYHIP_DEVICE i64 wave_token() {
  return block_number() * i64{Config::threads / wave_size} + wave_id();
}

// Orders by score, with NaN as -inf, and then by the lower id. Every rank is above 0.
PYHIP_DEVICE u64 rank_of(f32 score, u32 id) {
  const u32 bits = bit_cast<u32>(Largest{}(score, -infinity) + 0.0F);  // the sum makes -0 into 0
  return u64{bits >> 31 != 0 ? ~bits : bits | 1U << 31} << 32 | ~id;
}

// The experts of one lane: `first`, and every `step`-th after it up to `end`. Scores of the first
// 512 of a wave stay in registers, and any others are worked out again whenever they are needed.
template <class ScoreOf>
class LaneExperts {
 public:
  PYHIP_DEVICE LaneExperts(const ScoreOf& score_of, u32 first, u32 step, u32 end)
      : score_of_(score_of), first_(first), step_(step), end_(end) {
    // Rereading the last expert, where a branch would skip it, keeps the loads in flight together.
    PYHIP_UNROLL
    for (i32 i = 0; i < held; ++i) scores_[i] = score_of(min(first + i * step, end - 1));
  }

  PYHIP_DEVICE void withdraw() { end_ = 0; }

  // Calls visit(score, id).
  template <class Visit>
  PYHIP_DEVICE void for_each(const Visit& visit) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < held; ++i) {
      if (first_ + i * step_ < end_) visit(scores_[i], first_ + i * step_);
    }
    PYHIP_NO_UNROLL
    for (u32 id = first_ + held * step_; id < end_; id += step_) visit(score_of_(id), id);
  }

 private:
  static constexpr i32 held = 512 / wave_size;

  const ScoreOf& score_of_;
  u32 first_;
  u32 step_;
  u32 end_;
  f32 scores_[held] = {};
};

// Stores the `topk` best ids, best first, and for each weight_of(id) * factor_for(their sum).
template <class Experts, class WeightOf, class FactorFor>
PYHIP_DEVICE void route(const Experts& experts, i32 topk, i32* ids, f32* weights,
                        const WeightOf& weight_of, const FactorFor& factor_for) {
  u32 own_id = 0;
  u64 last = ~u64{0};
  for (i32 slot = 0; slot < topk; ++slot) {
    u64 best = 0;
    experts.for_each([&](f32 score, u32 id) {
      const u64 rank = rank_of(score, id);
      if (rank < last) best = max(best, rank);
    });
    last = across_wave(best, Largest{});
    if (slot == lane_id()) own_id = ~static_cast<u32>(last);
    if (slot % wave_size == lane_id()) store_global(ids + slot, ~static_cast<u32>(last));
  }

  const auto weight_at = [&](i32 slot) {
    return weight_of(slot < wave_size ? own_id : load_global<u32>(ids + slot));
  };
  f32 sum = 0;
  for (i32 slot = lane_id(); slot < topk; slot += wave_size) sum += weight_at(slot);
  const f32 factor = factor_for(across_wave(sum, Sum{}));
  for (i32 slot = lane_id(); slot < topk; slot += wave_size) {
    store_global(weights + slot, weight_at(slot) * factor);
  }
}

}  // namespace pyhip_aot::device::routing
