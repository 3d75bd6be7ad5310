// mla_decode on Hopper, for many heads. A block has 64 rows, whose 512 sums are too many for one
// warpgroup: two take half the channels each. The first also works out the weights, and hands them
// to the second through shared memory, lane to lane. A third copies queries and pages.
#pragma once

#include "attention/warp_store.h"
#include "common/tma/swizzled_tile.h"
#include "paged_attention/page_copier.h"
#include "paged_attention/streams.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::attention {

template <class Config>
class WgmmaLatent {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Stored = Element<Config::stored>;
  using Tile = Job<Config::block_m>;
  static constexpr i32 d = 576, dv = 512, half = dv / 2, block_n = Config::block_n;
  static constexpr i32 group_threads = hopper::warpgroup_warps * wave_size;
  static_assert(Config::block_m == hopper::wgmma_rows && Config::threads == 3 * group_threads);

  static constexpr bool widens = sizeof(Stored) == 1;

  using KeyTile = hopper::SwizzledTile<T, block_n, d>;
  using Keys = hopper::Pipeline<KeyTile, 128 / block_n>;
  using Sums = hopper::Accumulator<half>;
  static constexpr i32 key_slices = block_n / hopper::slice_depth<T>;

  // What a lane hands over for a tile of keys.
  struct Weights {
    hopper::RegisterOperand slices[key_slices];
    RowFactors factors;
  };

 public:
  struct Shared {
    hopper::SwizzledTile<T, Config::block_m, d> queries;
    Chunk weights[key_slices][group_threads];
    RowFactors factors[group_threads];
    [[no_unique_address]] Keys keys;  // the barriers below lie in its padding
    hopper::MBarrier queries_filled;
    hopper::MBarrier queries_released;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    const i32 warpgroup = warp / hopper::warpgroup_warps;
    if (warp == 0 && hopper::elect_one()) {
      shared.keys.init(copier_threads, 2 * hopper::warpgroup_warps);
      shared.queries_filled.init(copier_threads);
      shared.queries_released.init(hopper::warpgroup_warps);
      hopper::publish_barriers();
    }
    barrier();

    if (warpgroup == 0) {
      hopper::raise_registers<widens ? 200 : 224>();
      lead(p, shared, warp);
    } else if (warpgroup == 1) {
      hopper::raise_registers<widens ? 192 : 200>();
      follow(p, shared, warp % hopper::warpgroup_warps);
    } else {
      hopper::lower_registers<widens ? 112 : 80>();
      copy(p, shared, warp % hopper::warpgroup_warps);
    }
  }

 private:
  // Named barriers, of the two warpgroups that multiply.
  static constexpr i32 handed = 1, taken = 2;

  static PYHIP_DEVICE void copy(const Arguments& p, Shared& shared, i32 warp) {
    const Divisor page_size(p.page_size);
    const CacheHead<Stored> cache(p.k_cache, p.k_page_stride, p.k_slot_step, d);
    typename Keys::Cursor at;
    u32 lap = 0;
    Streams<Config>::for_each_job(p, [&](const Tile& job) {
      const KeyRange range = job.mask(p).range();
      if (range.first >= range.end) return;
      PageCopier<Stored, block_n, d> copier(p, page_size, job.sequence, range, warp);
      const i32 first = range.origin(block_n);
      auto own = copier.rows(cache, copier.find(first));
      auto next = copier.find(first + block_n);
      copier.begin(own);
      PYHIP_NO_UNROLL
      for (i32 key = first; key < range.end; key += block_n) {
        const auto following = copier.rows(cache, next);
        next = copier.find(key + 2 * block_n);
        copier.fill(shared.keys, at, own, following);
        // With two stages, a tile has one step to arrive. From L2 that is enough.
        if constexpr (sizeof(Stored) == 2) copier.prefetch(following);
        own = following;
        if (key == first) {
          shared.queries_released.wait(lap ^= 1);
          copy_queries(p, shared, job, warp);
        }
      }
    });
    hopper::finish_copies();
  }

  static PYHIP_DEVICE void copy_queries(const Arguments& p, Shared& shared, const Tile& job,
                                        i32 warp) {
    using Own = Share<in_reading_order(4, 8)>;
    const auto q =
        ByQuery<const T>{p.q, p.q_row_stride, p.q_head_stride}.from_token(job.queries.first);
    PYHIP_NO_UNROLL
    for (i32 row = 4 * warp + Own::row(); row < Config::block_m;
         row += 4 * hopper::warpgroup_warps) {
      const T* first = q.at(job.rows()[row]);
      PYHIP_UNROLL
      for (i32 line = 0; line < d / chunk_values<T>; line += 8) {
        const i32 chunk = line + Own::column();
        hopper::copy_chunk(shared.queries.chunk_at(row, chunk), first + chunk * chunk_values<T>);
      }
    }
    hopper::arrive_after_copies(shared.queries_filled);
  }

  static PYHIP_DEVICE void lead(const Arguments& p, Shared& shared, i32 warp) {
    const u32 row = hopper::warp_rows * warp + Sums::Own::row();
    typename Keys::Cursor at;
    u32 lap = 1;
    Streams<Config>::for_each_job(p, [&](const Tile& job) {
      const BandMask mask = job.mask(p);
      const KeyRange range = mask.range();
      WarpgroupSoftmax softmax(job.template scaled_queries<T>(p, sizeof(Stored) == 1), mask, row,
                               [] { return BiasedRows{}; });
      Sums sums{};
      if (range.first < range.end) shared.queries_filled.wait(lap ^= 1);
      PYHIP_NO_UNROLL
      for (i32 key = range.origin(block_n); key < range.end && range.first < range.end;
           key += block_n) {
        const KeyTile& keys = shared.keys.wait_until_filled(at);
        hopper::Accumulator<block_n> scores = multiply(shared, keys);
        hopper::sync_warp();
        if (key + block_n >= range.end && lane_id() == 0) shared.queries_released.arrive();
        softmax.weigh(scores, key);
        Weights weights{.factors = softmax.factors()};
        PYHIP_UNROLL
        for (i32 i = 0; i < key_slices; ++i) weights.slices[i] = to_chunk<T>(&scores.sums[8 * i]);
        hand_over(shared, weights);
        add(sums, weights, shared.keys, at, keys, 0);
      }
      const RowTotals totals = softmax.totals();
      hand_over(shared, {.slices = {bit_cast<Chunk>(totals)}});
      store(p, job, row, totals, sums, 0);
    });
    hopper::meet_at(taken, 2 * group_threads);
  }

  static PYHIP_DEVICE void follow(const Arguments& p, Shared& shared, i32 warp) {
    const u32 row = hopper::warp_rows * warp + Sums::Own::row();
    typename Keys::Cursor at;
    hopper::arrive_at(taken, 2 * group_threads);
    Streams<Config>::for_each_job(p, [&](const Tile& job) {
      Sums sums{};
      PYHIP_NO_UNROLL
      for (i32 tiles = job.mask(p).range().tiles(block_n); tiles > 0; --tiles) {
        Weights weights = take_over(shared);
        add(sums, weights, shared.keys, at, shared.keys.wait_until_filled(at), half);
      }
      store(p, job, row, bit_cast<RowTotals>(take_over(shared).slices[0]), sums, half);
    });
  }

  static PYHIP_DEVICE hopper::Accumulator<block_n> multiply(const Shared& shared,
                                                            const KeyTile& keys) {
    hopper::Accumulator<block_n>
        scores;  // NOLINT(*-member-init): the first product overwrites them
    hopper::wgmma_begin();
    PYHIP_UNROLL
    for (i32 slice = 0; slice < KeyTile::k_slices; ++slice)
      hopper::wgmma<T>(scores, shared.queries.operand(0, slice), keys.operand(0, slice), slice > 0);
    hopper::wgmma_commit();
    hopper::wgmma_wait<0>();
    hopper::pin(scores);
    return scores;
  }

  static PYHIP_DEVICE void hand_over(Shared& shared, const Weights& weights) {
    hopper::meet_at(taken, 2 * group_threads);
    PYHIP_UNROLL
    for (i32 i = 0; i < key_slices; ++i)
      store_shared(&shared.weights[i][thread_id()], weights.slices[i]);
    store_shared(&shared.factors[thread_id()], weights.factors);
    hopper::arrive_at(handed, 2 * group_threads);
  }

  static PYHIP_DEVICE Weights take_over(Shared& shared) {
    const i32 partner = thread_id() - group_threads;
    hopper::meet_at(handed, 2 * group_threads);
    Weights weights{.factors = load_shared<RowFactors>(&shared.factors[partner])};
    PYHIP_UNROLL
    for (i32 i = 0; i < key_slices; ++i)
      weights.slices[i] = load_shared<Chunk>(&shared.weights[i][partner]);
    hopper::arrive_at(taken, 2 * group_threads);
    return weights;
  }

  // A key's value is its first channels.
  static PYHIP_DEVICE void add(Sums& sums, Weights& weights, Keys& ring, typename Keys::Cursor& at,
                               const KeyTile& keys, i32 first_channel) {
    rescale(sums, weights.factors);
    PYHIP_UNROLL
    for (hopper::RegisterOperand& slice : weights.slices) hopper::pin(slice);
    hopper::pin(sums);
    hopper::wgmma_begin();
    PYHIP_UNROLL
    for (i32 i = 0; i < key_slices; ++i)
      hopper::wgmma<T>(sums, weights.slices[i], keys.transposed_operand(first_channel, i), true);
    hopper::wgmma_commit();
    hopper::wgmma_wait<0>();
    hopper::pin(sums);
    ring.release(at);
    at.advance();
  }

  static PYHIP_DEVICE void store(const Arguments& p, const Tile& job, u32 row, RowTotals totals,
                                 const Sums& sums, i32 first_channel) {
    Results<T> results = job.template results<T>(p, dv, true, sizeof(Stored) == 1);
    Parts<Config::block_m>::divert(p, job, results);
    store_rows(results, job.rows(), row, totals, sums, first_channel);
  }
};

}  // namespace pyhip_aot::device::attention
