// moe for as many tokens as one tile has rows, with no sorting. Each expert that a slot names
// multiplies all the tokens, and the rows that did not choose it are dropped at the end.
#pragma once

#include "moe/expert_gemm.h"
#include "moe/rows.h"

namespace pyhip_aot::device::moe {

template <class Config, bool quantises_x = false>
struct FewTokens {
  using Arguments = typename Config::Arguments;
  using Expert = ExpertGemm<OfOneWave<Config>>;
  using Policy = typename Expert::Policy;
  using Gemms = WaveGemms<Config, Policy>;
  using Shared = typename Gemms::Shared;

  static PYHIP_DEVICE auto problem(const Arguments& p, const RowTile& tile) {
    return Expert::problem(p, tile);
  }
};

// For weights of bytes.
template <class Config>
struct FewTokens<Config, true> : FewTokens<Config> {
  using Base = FewTokens<Config>;
  using T = Element<Config::factor>;
  using Policy =
      fp8::QuantisingPolicy<Config, typename Base::Policy, T,
                            Config::operands == symbol("int8") ? symbol("int8") : target_fp8,
                            Config::operands == symbol("blocks")>;
  using Gemms = WaveGemms<Config, Policy>;
  using Shared = typename Gemms::Shared;

  static PYHIP_DEVICE typename Gemms::Problem problem(const typename Base::Arguments& p,
                                                      const RowTile& tile) {
    const auto rest = Base::problem(p, tile);
    const Matrix<const T> x{static_cast<const T*>(p.a), p.a_bytes / 2, tile.rows, p.k};
    return {{x, p.scale_rounding, false}, rest.b, rest.c, rest.scales};
  }
};

// A block makes some columns of h for one slot's expert, unless an earlier slot has the same. Half
// its waves sum the gates, and half the ups.
template <class Config>
class Up : public FewTokens<Config, Config::quantises_x != 0> {
  using Base = FewTokens<Config, Config::quantises_x != 0>;
  using typename Base::Arguments, typename Base::Gemms;

 public:
  static PYHIP_DEVICE void run(const Arguments& p, typename Base::Shared& shared) {
    const i32 slot = block_y(), inter = p.n >> p.gated;
    const i32 expert = new_expert(p, slot);
    if (block_x() == 0 && thread_id() == 0) store_global(p.new_experts + slot, expert);
    if (expert < 0) return;

    const auto problem = Base::problem(p, {expert, 0, p.tokens, 0});
    const u32 column = block_x() * Config::block_n;
    const i32 parts = Config::waves >> p.gated;
    const Place own{0, column + (wave_id() >= parts ? inter : 0)};
    Gemms::offer(shared, Gemms::sum_part(shared, problem, own, wave_id() & (parts - 1), parts));
    if (wave_id() != 0) return;

    const auto projected = [&](i32 half) {
      auto sums = Gemms::total(shared, half * parts, parts);
      Gemms::scale(shared, problem, {0, column + half * inter}, sums);
      sums.update_runs(sums, [&](Place at, Run run, const Run& /*same*/) {
        add_bias(run, p.b1, p.dtype, i64{expert} * p.n + half * inter + column + at.column,
                 Run::size);
        return run;
      });
      return sums;
    };
    auto h = projected(0);
    h.update_runs(projected(p.gated), [&](Place /*at*/, Run gate, const Run& up) {
      if (p.gated != 0) return gated(p.activation, gate, up);
      activate_hidden(p.activation, gate);
      return gate;
    });
    const Output rows =
        plain_output(p.h, inter, p.tokens, inter, p.dtype).moved(i64{slot} * p.tokens * inter, 0);
    h.for_each_run([&](Place at, const Run& run) { rows.take({at.row, column + at.column}, run); });
  }

 private:
  // For a wave: the place of the slot's expert among the weights, or -1.
  static PYHIP_DEVICE i32 new_expert(const Arguments& p, i32 slot) {
    const auto id = load_global<u32>(p.topk_ids + slot);
    bool is_repeated = false;
    for (i32 earlier = lane_id(); earlier < slot; earlier += wave_size)
      is_repeated |= load_global<u32>(p.topk_ids + earlier) == id;
    if (in_any_lane(is_repeated) || id >= static_cast<u32>(p.global_experts)) return -1;
    u32 place = id;
    if (p.expert_mask != nullptr) {
      if (load_global<i32>(p.expert_mask + id) == 0) return -1;
      u32 held = 0;
      for (u32 other = lane_id(); other < id; other += wave_size)
        held += load_global<i32>(p.expert_mask + other) != 0 ? 1 : 0;
      place = across_wave(held, Sum{});
    }
    return static_cast<i32>(uniform(place < static_cast<u32>(p.experts) ? place : ~0U));
  }
};

// A block makes some columns of y. Its waves take the experts in turn.
template <class Config>
class Down : public FewTokens<Config> {
  using Base = FewTokens<Config>;
  using typename Base::Arguments, typename Base::Gemms;

 public:
  static PYHIP_DEVICE void run(const Arguments& p, typename Base::Shared& shared) {
    const Place corner{0, static_cast<u32>(block_x() * Config::block_n)};
    typename Gemms::Sums y;
    PYHIP_NO_UNROLL
    for (i32 slot = wave_id(); slot < p.tokens * p.topk; slot += Config::waves) {
      const auto expert = static_cast<i32>(uniform(load_global<u32>(p.new_experts + slot)));
      if (expert < 0) continue;
      // Reading the arguments anew leaves the main loop enough scalar registers.
      const auto problem = [&] {
        return Base::problem(read_anew(p), {expert, slot * p.tokens, p.tokens, 0});
      };
      auto sums = Gemms::sum_part(shared, problem(), corner, 0, 1);
      problem().scales.apply(sums, corner);
      const Arguments& anew = read_anew(p);
      y.update_runs(sums, [&](Place at, const Run& total, Run run) {
        add_bias(run, anew.b2, anew.dtype, i64{expert} * anew.n + corner.column + at.column,
                 Run::size);
        return with_weights(anew, slot, min<i32>(at.row, anew.tokens - 1), total, run);
      });
    }
    Gemms::offer(shared, y);
    if (wave_id() != 0) return;
    const Output all = plain_output(p.y, p.ldy, p.tokens, p.n, p.dtype);
    Gemms::template total<false>(shared, 0, Config::waves)
        .for_each_run(
            [&](Place at, const Run& run) { all.take({at.row, corner.column + at.column}, run); });
  }

 private:
  // Adds `run` for each of the token's slots that has the same expert as `slot`.
  static PYHIP_DEVICE Run with_weights(const Arguments& p, i32 slot, i32 token, Run total,
                                       const Run& run) {
    const auto id = load_global<i32>(p.topk_ids + slot);
    for (i32 own = token * p.topk; own < (token + 1) * p.topk; ++own) {
      const bool counts = load_global<i32>(p.topk_ids + own) == id;
      const auto weight = load_global<f32>(p.topk_weight + own);
      total =
          each([&](f32 sum, f32 term) { return counts ? sum + weight * term : sum; }, total, run);
    }
    return total;
  }
};

}  // namespace pyhip_aot::device::moe
