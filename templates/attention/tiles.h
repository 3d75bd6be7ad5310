// How attention cuts its sequences' queries into tiles, on every target.
#pragma once

#include "common/attention/queries.h"
#include "common/attention/sequences.h"

namespace pyhip_aot::device::attention {

// `block_m` rows of one sequence, which has a row for each of `heads` heads of each token.
template <i32 block_m>
struct SequenceTile {
  Sequence queries;
  Sequence keys;
  i32 batch_index;  // 0 with varlen
  i32 index;        // within the sequence

  // Of the `p.tiles` that run through the whole batch. With varlen, not all of them exist.
  template <class Arguments>
  static PYHIP_DEVICE SequenceTile find(const Arguments& p, i32 heads, i32 number) {
    if (p.varlen == 0) {
      const i32 each = p.tiles / p.batch;
      return {{0, p.q_rows}, {0, p.k_rows}, number / each, number % each};
    }
    // One spare tile for each sequence lets its first be found from its start alone.
    const auto first_tile = [&](i32 b, i32 start) { return start * heads / block_m + b; };
    const Sequences queries{p.cu_seqlens_q, p.batch, p.q_rows};
    const Sequences keys{p.cu_seqlens_k, p.batch, p.k_rows};
    const i32 b = queries.last_where([&](i32 i, i32 at) { return first_tile(i, at) <= number; });
    return {queries[b], keys[b], 0, number - first_tile(b, queries.start(b))};
  }

  PYHIP_DEVICE bool exists(i32 heads) const {
    return index >= 0 && index < cdiv(queries.length * heads, block_m);
  }

  PYHIP_DEVICE QueryRows rows(i32 first_head, i32 heads) const {
    return {index * block_m, queries.length, first_head, heads};
  }

  // The sequence's first query token, counted through the batch.
  template <class Arguments>
  PYHIP_DEVICE i64 first_token_of_all(const Arguments& p) const {
    return i64{batch_index} * p.q_rows + queries.first;
  }

  template <class Arguments, class Stored>
  PYHIP_DEVICE void scale_fp8(const Arguments& p, i64 all_heads, Queries<Stored>& scaled) const {
    const ByQuery<const f32> q_scale{p.q_scale, p.scales_rows * all_heads, p.scales_rows};
    scaled.own_scale = q_scale.from_token(first_token_of_all(p));
    scaled.scale *= load_global<f32>(p.k_scale);
  }

  template <class Arguments, class T>
  PYHIP_DEVICE Results<T> results(const Arguments& p, T* all_o, i64 all_heads, i32 channels,
                                  bool is_aligned) const {
    const ByQuery<T> o{all_o + batch_index * p.o_batch_stride, p.o_row_stride, p.o_head_stride};
    return {o.from_token(queries.first), channels, is_aligned,
            ByQuery<f32>{p.lse, all_heads, 1}.from_token(first_token_of_all(p)), p.sinks};
  }
};

}  // namespace pyhip_aot::device::attention
