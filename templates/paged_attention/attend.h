// paged_attention and mla_decode on the portable main loop: a kernel for decodes, and one for
// prompts. They differ only in their tiles, and in how their blocks find work.
#pragma once

#include "common/attention/flash.h"
#include "common/attention/ping_pong.h"
#include "paged_attention/cache.h"
#include "paged_attention/prompts.h"
#include "paged_attention/streams.h"

namespace pyhip_aot::device::attention {

// Config::form is the cache's: 'nhd', 'packed' (shuffled or vllm), 'latent' (a value is the start
// of its key) or 'any' (one of the first two, of any type). Rows start on 16 bytes unless
// Config::takes_any.
template <class Config, bool takes_turns = false>
class PagedTile {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Stored = Element<Config::stored>;
  using Source = PagedRows<Stored, Config::page_run>;
  static constexpr bool is_any = Config::form == symbol("any");
  static constexpr bool is_latent = Config::form == symbol("latent");
  static constexpr bool is_packed = Config::form == symbol("packed");

  template <bool holds_values>
  static PYHIP_DEVICE auto loader(const Arguments& p, const KeyRows<Pages>& rows) {
    constexpr Packing packed = holds_values ? Packing::kChannelColumns : Packing::kChunkColumns;
    if constexpr (takes_turns) {
      return KeyRows<Source>{{rows.source}, rows.range, rows.channels, rows.is_aligned};
    } else if constexpr (is_any) {
      return AnyCacheLoader<Config, holds_values>(rows, p.cache_dtype, p.is_nhd != 0);
    } else if constexpr (is_latent && holds_values) {
      return ValuesInKeys{};
    } else {
      return cache_loader<Config, Stored, is_packed ? packed : Packing::kRows>(rows);
    }
  }

  static const KeyRows<Pages>& some_rows();  // for decltype
  using Block = Either<takes_turns, PingPongFlash<Config, Source>,
                       Flash<Config, decltype(loader<false>({}, some_rows())),
                             decltype(loader<true>({}, some_rows())), TileValue<Config>>>;

 public:
  using Shared = typename Block::Shared;

  static PYHIP_DEVICE void attend(const Arguments& p, Shared& shared, const Divisor& page_size,
                                  const Job<Config::block_m>& job) {
    const bool is_aligned = Config::takes_any == 0 || p.is_aligned != 0;
    constexpr i32 latent_channels = 576;
    const i32 d = is_latent ? latent_channels : Config::pads != 0 ? p.d : Config::block_d;
    const i32 dv = Config::pads != 0 ? p.dv : Config::block_dv;
    const i32 value_bytes = is_any ? (p.cache_dtype == Config::dtype ? 2 : 1) : sizeof(Stored);

    Queries<T> queries = job.template scaled_queries<T>(p, value_bytes == 1);
    queries.q =
        ByQuery<const T>{p.q, p.q_row_stride, p.q_head_stride}.from_token(job.queries.first);
    queries.channels = d;
    queries.is_aligned = is_aligned;

    const i64 kv_head = job.first_head / p.group;
    const auto pages = [&](const void* cache, i64 head_step, i64 page_stride, u32 slot_step,
                           u32 column_step) {
      return Pages{static_cast<const u8*>(cache) + kv_head * head_step * value_bytes,
                   p.page_table + job.sequence * p.table_stride,
                   page_stride,
                   slot_step,
                   is_any || is_packed ? column_step : chunk_values<Stored>,
                   page_size,
                   static_cast<u32>(p.pages - 1)};
    };
    const Pages keys =
        pages(p.k_cache, p.k_head_step, p.k_page_stride, p.k_slot_step, p.k_column_step);
    const Pages values =
        pages(p.v_cache, p.v_head_step, p.v_page_stride, p.v_slot_step, p.v_column_step);
    const BandMask mask = job.mask(p);
    const KeyRange range = mask.range();
    const Parked parked(job);
    Block::run(
        shared, queries, loader<false>(p, {keys, range, d, is_aligned}),
        loader<true>(p, {values, range, dv, is_aligned}), range, mask, dv,
        [&] { return parked.get().biased_rows(read_anew(p)); },
        [&] {
          const Job<Config::block_m> done = parked.get();
          const Arguments& anew = read_anew(p);
          Results<T> results = done.template results<T>(anew, dv, is_aligned, value_bytes == 1);
          Parts<Config::block_m>::divert(anew, done, results);
          return results;
        });
  }
};

template <class Config>
struct Decode {
  using Arguments = typename Config::Arguments;
  using Shared = typename PagedTile<Config>::Shared;

  static PYHIP_DEVICE void prefetch(const Arguments& p) { prefetch_lists(p); }

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const Divisor page_size(p.page_size);
    if constexpr (requires { p.prompt_slots; })
      prepare_prompts(p, block_number() * Config::threads + thread_id(), p.threads_in_grid);
    Streams<Config>::for_each_job(p, [&](const Job<Config::block_m>& job) {
      PagedTile<Config>::attend(read_anew(p), shared, page_size, job);
    });
  }
};

// The grid has a block for each job that there could be.
template <class Config, bool takes_turns = false>
struct Prompt {
  using Tile = PagedTile<Config, takes_turns>;
  using Shared = typename Tile::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    Prompts<Config> prompts(p, p.group);
    prompts.survey();
    const Job<Config::block_m> job = prompts[block_number()];
    if (job.index >= 0) Tile::attend(read_anew(p), shared, Divisor(p.page_size), job);
  }
};

template <class Config>
using PingPongPrompt = Prompt<Config, true>;

}  // namespace pyhip_aot::device::attention
