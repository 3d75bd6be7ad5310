// The first pass of sample: a thread takes 16 logits, and neighbouring lanes sum up a segment.
#pragma once

#include "sample/request.h"

namespace pyhip_aot::device::sample {

template <class Config>
struct Survey {
  using Shared = NoShared;
  static constexpr u32 own_tokens = 16, segment_lanes = segment_tokens / own_tokens;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    constexpr u32 block_segments = Config::threads / segment_lanes;
    const u32 row_blocks = cdiv<u32>(p.segments, block_segments);
    const u32 row = block_number() / row_blocks;
    if (row >= static_cast<u32>(p.rows)) return;
    const u32 first = (block_number() % row_blocks * Config::threads + thread_id()) * own_tokens;
    const Request request(p, row);
    const Logits all{p.logits, p.ld_logits, p.vocab, p.dtype};
    const auto logits = bit_cast<Vector<f32, own_tokens>>(
        Vector<quantize::Eight, 2>{{all.eight(row, first), all.eight(row, first + 8)}});

    const u64 best = best_of(first, [&](u32 i) { return logits[i]; });
    Summary summary{value_in(best), 0, 0, id_in(best)};
    if (!request.is_greedy) {
      const auto weight = [&](u32 i) { return weight_of(logits[i], summary.top, request.rate); };
      summary.mass = sum_of(weight);
      if (!request.filters()) {
        const u64 winner =
            best_of(first, [&](u32 i) { return request.speed(first + i, weight(i)); });
        summary = {summary.top, summary.mass, value_in(winner), id_in(winner)};
      }
    }
    const f32 plain_mass = p.logprobs == nullptr ? 0.0F : sum_of([&](u32 i) {
      return weight_of(logits[i], summary.top, log2_e);
    });

    if (first % segment_tokens != 0 || first >= static_cast<u32>(p.vocab)) return;
    const i64 at = i64{row} * p.segments + first / segment_tokens;
    store_global(static_cast<Summary*>(p.summaries) + at, summary);
    store_global(p.plain_masses + at, plain_mass);
  }

 private:
  template <class ValueOf>
  static PYHIP_DEVICE u64 best_of(u32 first, const ValueOf& value_of) {
    f32 best = value_of(0);
    u32 at = 0;
    PYHIP_UNROLL
    for (u32 i = 1; i < own_tokens; ++i) {
      const f32 value = value_of(i);
      at = value > best ? i : at;
      best = Largest{}(best, value);
    }
    return across_lanes<1, segment_lanes>(ranked(best, first + at), Largest{});
  }

  template <class ValueOf>
  static PYHIP_DEVICE f32 sum_of(const ValueOf& value_of) {
    f32 sum = 0;
    PYHIP_UNROLL
    for (u32 i = 0; i < own_tokens; ++i) sum += value_of(i);
    return across_lanes<1, segment_lanes>(sum, Sum{});
  }
};

}  // namespace pyhip_aot::device::sample
