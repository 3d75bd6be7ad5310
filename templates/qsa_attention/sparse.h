// qsa_attention: a block takes the heads of one token that share a KV head, against one of `splits`
// parts of the token's row of indices. Here a key's number is its place in that row.
#pragma once

#include "common/attention/flash.h"
#include "common/attention/parts.h"
#include "common/long_grid.h"
#include "qsa_attention/marks.h"

namespace pyhip_aot::device::attention {

// The row in shared memory, with -1 for every index that is skipped: both a source and a mask.
struct Selection {
  const i32* indices;
  i32 first_skipped;
  i32 any_index;  // loaded in place of one that is skipped

  struct Seen {
    const i32* first;
    PYHIP_DEVICE Seen from(i32 origin) const { return {first + origin}; }
    PYHIP_DEVICE bool holds(i32 key) const { return load_shared<i32>(first + key) >= 0; }
  };

  PYHIP_DEVICE bool shows_all(i32 first, i32 count) const { return first + count <= first_skipped; }
  PYHIP_DEVICE Seen seen_by(i32 /*token*/) const { return {indices}; }
};

struct SelectedRows {
  using Value = bf16;
  static constexpr i32 keys_together = 1;
  Selection selection;
  DenseRows<bf16> rows;

  PYHIP_DEVICE i32 find(i32 key) const { return load_shared<i32>(selection.indices + key); }
  PYHIP_DEVICE const bf16* at(i32 index, i32 /*key*/, u32 column) const {
    return rows.at(0, row_of(index), column);
  }

  PYHIP_DEVICE i32 find_for_wave(i32 key) const { return find(key); }
  PYHIP_DEVICE Reach reach(i32 index, i32 /*tile_key*/, u32 /*row*/) const {
    return rows.reach(0, 0, row_of(index));
  }

  PYHIP_DEVICE i32 row_of(i32 index) const { return index < 0 ? selection.any_index : index; }
};

template <class Config>
class Sparse {
  using Arguments = typename Config::Arguments;
  static constexpr i32 d = Config::block_d, row_length = index_row_length;
  using Loader = Either<Config::async_copy != 0, CopyLoader<Config, d, SelectedRows>,
                        GatherLoader<Config, d, RowPiece<bf16, bf16>, SelectedRows>>;
  using Block = Flash<Config, Loader, Loader>;

  // Each field is joined by taking the largest.
  struct alignas(16) Survey {
    i32 end;
    i32 negated_first_skipped;
    i32 any_index;
    i32 unused;
  };

 public:
  struct Shared {
    typename Block::Shared block;
    Survey surveys[Config::threads / wave_size];
    i32 indices[cdiv(row_length, Config::block_n) * Config::block_n];
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    // Neighbouring tokens choose many of the same keys, so each XCD takes a stretch of them.
    const u32 number = block_number() % xcds * (p.blocks / xcds) + block_number() / xcds;
    const auto split = static_cast<i32>(number % p.splits);
    const auto token = static_cast<i32>(number / p.splits % p.total_q);
    const auto kv_head = static_cast<i32>(number / p.splits / p.total_q);
    if (block_number() >= p.blocks || kv_head >= p.kv_heads) return;

    const ByQuery<bf16> o = ByQuery<bf16>{p.o, p.o_row_stride, p.o_head_stride}.from_token(token);
    if (p.marks != nullptr &&
        is_done(p.marks + i64{token} * p.mark_words, o.at({0, kv_head * p.group})))
      return;

    const Sequence keys = Request::of(p, token).keys;
    KeyRange range = KeyRange{0, row_length}.part(split, p.splits, Config::block_n);
    const Survey survey = stage(shared, p.indices + token * p.ld_indices, range, keys.length);
    range.end = survey.end;
    const Selection selection{shared.indices, -survey.negated_first_skipped, survey.any_index};

    const bool is_aligned = Config::async_copy != 0 || p.is_aligned != 0;
    const auto loader = [&](const bf16* tensor, i64 row_stride, i64 head_stride) {
      const DenseRows<bf16> rows{tensor + keys.first * row_stride + kv_head * head_stride,
                                 row_stride};
      return Loader({{selection, rows}, range, d, is_aligned});
    };
    const ByQuery<const bf16> q{p.q, p.q_row_stride, p.q_head_stride};
    const Queries<bf16> queries{
        {0, 1, kv_head * p.group, p.group}, q.from_token(token), d, is_aligned, p.scale};
    Results<bf16> results{o, d, is_aligned};
    const i32 first_place = static_cast<i32>(number) - split;
    const Job<Config::block_m> job{.queries = {token, 1},
                                   .first_head = kv_head * p.group,
                                   .heads = p.group,
                                   .split = {p.splits, split, first_place, first_place + 1}};
    Parts<Config::block_m>::divert(p, job, results);
    Block::run(
        shared.block, queries, loader(p.k, p.k_row_stride, p.k_head_stride),
        loader(p.v, p.v_row_stride, p.v_head_stride), range, selection, d,
        [&] { return BiasedRows{queries.rows}; }, [&] { return results; });
  }

 private:
  // After the dense kernel. It multiplies even the values that a token does not name, by zero, so
  // one that is not finite leaves NaN in every head.
  static PYHIP_DEVICE bool is_done(const i32* marks, const bf16* head) {
    u32 is_wrong = load_global<u32>(marks);
    const auto values = from_chunk<bf16>(load_global<Chunk>(head + 8 * lane_id() % d));
    PYHIP_UNROLL
    for (const f32 value : values.items) is_wrong |= static_cast<u32>(!(abs(value) <= infinity));
    return across_wave(is_wrong, Largest{}) == 0;
  }

  // Copies the range's whole tiles of indices to shared memory.
  static PYHIP_DEVICE Survey stage(Shared& shared, const i32* row, KeyRange range, i32 keys) {
    constexpr i32 batch = 9;  // loads in flight together
    const i32 end = range.first + range.tiles(Config::block_n) * Config::block_n;
    Survey survey{0, -row_length, 0, 0};
    PYHIP_NO_UNROLL
    for (i32 first = range.first + thread_id(); first < end; first += batch * Config::threads) {
      i32 indices[batch];
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        indices[i] = load_global<i32>(row + min(first + i * Config::threads, row_length - 1));
      }
      PYHIP_UNROLL
      for (i32 i = 0; i < batch; ++i) {
        const i32 place = first + i * Config::threads;
        if (place >= end) continue;
        const bool is_key = place < row_length && indices[i] >= 0 && indices[i] < keys;
        store_shared(&shared.indices[place], is_key ? indices[i] : -1);
        survey = joined(survey, is_key ? Survey{place + 1, -row_length, indices[i], 0}
                                       : Survey{0, -place, 0, 0});
      }
    }
    const auto join = [](const Survey& a, const Survey& b) { return joined(a, b); };
    return across_team(survey, join, Config::threads, shared.surveys);  // with a barrier
  }

  static PYHIP_DEVICE Survey joined(const Survey& a, const Survey& b) {
    return {max(a.end, b.end), max(a.negated_first_skipped, b.negated_first_skipped),
            max(a.any_index, b.any_index), 0};
  }
};

}  // namespace pyhip_aot::device::attention
