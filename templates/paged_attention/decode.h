// paged_attention and mla_decode: a block takes the queries of one sequence that share a KV head,
// against one of `splits` parts of the keys that they see. The parts follow the length on the
// device, so they stay even as a sequence grows.
#pragma once

#include "common/attention/flash.h"
#include "common/long_grid.h"
#include "paged_attention/cache.h"

namespace pyhip_aot::device::attention {

// Config::form is the cache's: 'nhd', 'packed' (shuffled or vllm), 'latent' (a value is the start
// of its key) or 'any' (one of the first two, of any type and head size). Rows start on 16 bytes
// unless Config::takes_any.
template <class Config>
class Decode {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Stored = Element<Config::stored>;
  static constexpr bool is_any = Config::form == symbol("any");
  static constexpr bool is_latent = Config::form == symbol("latent");
  static constexpr bool is_packed = Config::form == symbol("packed");

  template <bool holds_values>
  static PYHIP_DEVICE auto loader(const Arguments& p, const KeyRows<Pages>& rows) {
    constexpr Packing packed = holds_values ? Packing::kChannelColumns : Packing::kChunkColumns;
    if constexpr (is_any) {
      return AnyCacheLoader<Config, holds_values>(rows, p.cache_dtype, p.is_nhd != 0);
    } else if constexpr (is_latent && holds_values) {
      return ValuesInKeys{};
    } else {
      return cache_loader<Config, Stored, is_packed ? packed : Packing::kRows>(rows);
    }
  }

  using Block = Flash<Config, decltype(loader<false>({}, {})), decltype(loader<true>({}, {})),
                      Either<Config::async_copy != 0, Stored, T>>;

 public:
  using Shared = typename Block::Shared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    // Blocks are dealt to the XCDs in turn. Those that read the same keys get the same one.
    const u32 turn = block_number() / xcds;
    const u32 part = turn / p.row_tiles * xcds + block_number() % xcds;
    const auto kv_head = static_cast<i32>(part % p.kv_heads);
    const auto split = static_cast<i32>(part / p.kv_heads % p.splits);
    const i64 b = part / p.kv_heads / p.splits;
    if (b >= p.batch) return;

    const QueryRows rows{static_cast<i32>(turn % p.row_tiles) * Config::block_m, p.q_len,
                         kv_head * p.group, p.group};
    const i32 length = min(max(load_global<i32>(p.seq_lens + b), 0), p.max_keys);
    const BandMask mask(rows, Config::block_m, length, true, p.window_left);
    const KeyRange range = mask.range().part(split, p.splits, Config::block_n);

    const bool is_aligned = Config::takes_any == 0 || p.is_aligned != 0;
    const i32 d = is_any ? p.d : Config::block_d;
    const ByQuery<const T> q{p.q, p.q_row_stride, p.q_head_stride};
    Queries<T> queries{rows, q.from_token(b * p.q_len), d, is_aligned, p.scale};
    Results<T> results = results_of(p, b, split, is_any ? d : Config::block_dv, is_aligned);
    if (bytes_of_cache_value(p) == 1) {
      queries.scale *= load_global<f32>(p.k_scale);
      results.scale = load_global<f32>(p.v_scale);
    }

    const Pages keys = pages_of(p, b, p.k_cache, kv_head * p.k_head_step, p.k_page_stride,
                                p.k_slot_step, p.k_column_step);
    const Pages values = pages_of(p, b, p.v_cache, kv_head * p.v_head_step, p.v_page_stride,
                                  p.v_slot_step, p.v_column_step);
    Block::run(shared, queries, loader<false>(p, {keys, range, d, is_aligned}),
               loader<true>(p, {values, range, d, is_aligned}), range, mask, results);
  }

 private:
  static PYHIP_DEVICE i32 bytes_of_cache_value(const Arguments& p) {
    if constexpr (is_any) return p.cache_dtype == Config::dtype ? sizeof(T) : 1;
    return sizeof(Stored);
  }

  static PYHIP_DEVICE Pages pages_of(const Arguments& p, i64 b, const void* cache, i64 head_offset,
                                     i64 page_stride, u32 slot_stride, u32 column_stride) {
    const u32 page_bits = (bit_cast<u32>(static_cast<f32>(p.page_size)) >> 23) - 127;
    return {static_cast<const u8*>(cache) + head_offset * bytes_of_cache_value(p),
            p.page_table + b * p.table_stride,
            page_stride,
            slot_stride,
            is_any || is_packed ? column_stride : chunk_values<Stored>,
            page_bits,
            static_cast<u32>(p.pages - 1)};
  }

  // The first split counts the sink.
  static PYHIP_DEVICE Results<T> results_of(const Arguments& p, i64 b, i32 split, i32 dv,
                                            bool is_aligned) {
    const i64 heads = p.kv_heads * p.group;
    const i64 token = b * p.q_len;
    Results<T> results{ByQuery<T>{p.o, p.o_row_stride, p.o_head_stride}.from_token(token), dv,
                       is_aligned, ByQuery<f32>{p.lse, heads, 1}.from_token(token),
                       split == 0 ? p.sinks : nullptr};
    if (p.splits > 1) {
      results.make_partial(p.partial_o, p.partial_lse, split * i64{p.batch} * p.q_len + token,
                           heads);
    }
    return results;
  }
};

}  // namespace pyhip_aot::device::attention
