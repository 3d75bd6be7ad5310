// One tile of one sequence's queries, with the keys that it is to be multiplied by.
#pragma once

#include "common/attention/queries.h"
#include "common/attention/sequences.h"

namespace pyhip_aot::device::attention {

// Which of the parts of a tile's keys a job has. Each part's results have a place in the workspace;
// the third part's follows the second's, and so on.
struct Split {
  i32 count = 1;
  i32 index = 0;
  i32 first_place = 0;
  i32 second_place = 0;

  PYHIP_DEVICE i32 place() const { return index == 0 ? first_place : second_place + index - 1; }
};

// `p` is the kernel's arguments. One that lacks `softcap` has no bias, and no code for it.
template <i32 block_m>
struct alignas(16) Job {
  Sequence queries;
  Sequence keys;
  KeyRange shown;  // of the sequence's keys; the others are hidden
  i32 sequence;
  i32 batch_index;  // 0 where sequences lie one after another
  i32 index;        // of the tile within its sequence
  i32 first_head;
  i32 heads;  // that have a row for each token
  i32 unused;
  Split split;

  PYHIP_DEVICE bool exists() const {
    return index >= 0 && index < cdiv(queries.length * heads, block_m);
  }

  PYHIP_DEVICE QueryRows rows() const {
    return {index * block_m, queries.length, first_head, heads};
  }

  template <class Arguments>
  PYHIP_DEVICE BandMask mask(const Arguments& p) const {
    return mask_of_tokens(p, rows()[0].token, rows()[block_m - 1].token);
  }

  // The keys that any tile of the sequence sees.
  template <class Arguments>
  PYHIP_DEVICE KeyRange whole_range(const Arguments& p) const {
    return mask_of_tokens(p, 0, queries.length - 1).range();
  }

  template <class Arguments>
  PYHIP_DEVICE void show_from_key_start(const Arguments& p) {
    shown = {0, keys.length};
    if constexpr (requires { p.softcap; }) {
      if (p.key_starts != nullptr)
        shown.first = min(max(load_global<i32>(p.key_starts + sequence), 0), keys.length);
    }
  }

  template <class Arguments>
  PYHIP_DEVICE Bias bias(const Arguments& p) const {
    if constexpr (requires { p.softcap; }) {
      const bool has_drafts = p.draft_mask != nullptr && queries.length <= most_drafts;
      return {p.softcap, p.alibi_slopes, has_drafts ? p.draft_mask + first_token(p) : nullptr,
              keys.length - queries.length};
    }
    return {};
  }

  template <class Arguments>
  PYHIP_DEVICE BiasedRows biased_rows(const Arguments& p) const {
    return {rows(), bias(p)};
  }

  // With no `q` yet.
  template <class Stored, class Arguments>
  PYHIP_DEVICE Queries<Stored> scaled_queries(const Arguments& p, bool has_scales) const {
    Queries<Stored> scaled{.rows = rows(), .scale = p.scale, .bias = bias(p)};
    if (!has_scales) return scaled;
    scaled.scale *= load_global<f32>(p.k_scale);
    if constexpr (requires { p.q_scale; }) {
      const ByQuery<const f32> q_scale{p.q_scale, i64{p.scales_rows} * p.heads, p.scales_rows};
      scaled.own_scale = q_scale.from_token(first_token(p));
    }
    return scaled;
  }

  // The first part counts the sink.
  template <class T, class Arguments>
  PYHIP_DEVICE Results<T> results(const Arguments& p, i32 channels, bool is_aligned,
                                  bool has_scales) const {
    ByQuery<T> o{p.o, p.o_row_stride, p.o_head_stride};
    if constexpr (requires { p.o_batch_stride; }) o = o.moved(batch_index * p.o_batch_stride);
    return {o.from_token(queries.first),
            channels,
            is_aligned,
            ByQuery<f32>{p.lse, p.heads, 1}.from_token(first_token(p)),
            split.index == 0 ? p.sinks : nullptr,
            has_scales ? load_global<f32>(p.v_scale) : 1.0F};
  }

 private:
  // Counted through the batch.
  template <class Arguments>
  PYHIP_DEVICE i64 first_token(const Arguments& p) const {
    return i64{batch_index} * p.q_rows + queries.first;
  }

  template <class Arguments>
  PYHIP_DEVICE BandMask mask_of_tokens(const Arguments& p, i32 first, i32 last) const {
    return {
        first, last, keys.length - queries.length, shown, {p.causal != 0, p.window_left, p.chunk}};
  }
};

}  // namespace pyhip_aot::device::attention
