// A block of flash attention on Blackwell, in the manner of FlashAttention 4. It stays for many
// jobs, each of one or two tiles of 128 queries. Its warpgroups are, in order:
//
//   correction    rescales the sums in tensor memory, when a step needs that, and stores them
//   softmax       one for each tile; it turns scores into weights, in their place
//   the Feed      finds the jobs, and loads
//   products      one thread of it drives the tensor core
#pragma once

#include "attention/blackwell_products.h"
#include "attention/job_queue.h"
#include "attention/warp_store.h"
#include "common/attention/parts.h"

namespace pyhip_aot::device::attention {

template <class Config, class Feed, class Mask = JobBand>
class Tcgen05Block {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Tile = Job<Config::block_m>;
  using Columns = TileColumns<Config>;
  using Queue = JobQueue<Config, typename Feed::Tiles::Rings, Feed::splits>;
  static constexpr i32 tiles = Columns::tiles, block_n = Config::block_n;
  static constexpr i32 group_warps = hopper::warpgroup_warps;
  static constexpr i32 part = Config::block_dv % 32 == 0 ? 32 : 16;  // of the sums, at a time
  static_assert(Config::threads == (tiles + 3) * tile_threads);

  // With two tiles, the softmax gets what the others leave of 96 each.
  static constexpr bool trades_registers = tiles == 2;
  static constexpr i32 issuer_registers = 40, correction_registers = Feed::splits ? 80 : 96;
  static constexpr i32 softmax_registers =
      (5 * 96 - issuer_registers - correction_registers - Feed::registers) / 16 * 8;

 public:
  struct Shared {
    Queue queue;
    TileSignals signals[tiles];
    hopper::MBarrier ended;
    blackwell::TensorAddress memory;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    const i32 warpgroup = warp / group_warps;
    constexpr i32 issuer_warp = (tiles + 2) * group_warps;
    if (warp == 0 && hopper::elect_one()) init(p, shared);
    if (warp == issuer_warp) blackwell::allocate<1>(shared.memory, Columns::count);
    blackwell::fence_before_signal();
    barrier();
    blackwell::fence_after_wait();
    const Columns columns{load_shared<blackwell::TensorAddress>(&shared.memory)};

    if (warpgroup == 0) {
      keep_registers<correction_registers>();
      correct(p, shared, columns, warp);
    } else if (warpgroup <= tiles) {
      keep_registers<softmax_registers>();
      if (p.softcap != 0 || p.alibi_slopes != nullptr || p.draft_mask != nullptr)
        return weigh<true>(p, shared, columns, warp);
      weigh<false>(p, shared, columns, warp);
    } else if (warpgroup == tiles + 1) {
      keep_registers<Feed::registers>();
      Feed::run(p, shared.queue, warp % group_warps);
    } else {
      keep_registers<issuer_registers>();
      if (warp == issuer_warp) issue(p, shared, columns);
    }
  }

 private:
  template <i32 registers>
  static PYHIP_DEVICE void keep_registers() {
    if constexpr (trades_registers && registers > 96) hopper::raise_registers<registers>();
    if constexpr (trades_registers && registers < 96) hopper::lower_registers<registers>();
  }

  static PYHIP_DEVICE void init(const Arguments& p, Shared& shared) {
    Feed::Tiles::prefetch_descriptors(p);
    shared.queue.rings.init(Feed::arrivals, 1, 1);
    shared.queue.jobs.init(1, (1 + tiles) * group_warps + 1 + Feed::job_readers);
    PYHIP_UNROLL
    for (TileSignals& signals : shared.signals) signals.init();
    shared.ended.init(group_warps);
    hopper::publish_barriers();
  }

  static PYHIP_DEVICE i32 steps_of(const Arguments& p, const Tile& job) {
    const KeyRange range = Mask(p, job).range();
    return cdiv(max(range.end - range.first, 0), block_n);
  }

  static PYHIP_DEVICE i32 first_lane(i32 warp, i32 half) {
    return blackwell::band_of(warp, half) * hopper::warp_rows;
  }

  // The lane's first, among the job's.
  static PYHIP_DEVICE u32 first_row(i32 tile, i32 warp, i32 half) {
    return tile * blackwell::tensor_lanes + first_lane(warp, half) +
           hopper::Accumulator<8>::Own::row();
  }

  static PYHIP_DEVICE void issue(const Arguments& p, Shared& shared, Columns columns) {
    if (hopper::elect_one()) {
      ProductIssuer<Config> issuer(shared.queue.rings, shared.signals, columns);
      PYHIP_NO_UNROLL
      for (typename Queue::Jobs::Cursor at;; at.advance()) {
        const Tile job = shared.queue.read(p, at);
        if (job.index < 0) break;
        const i32 steps = steps_of(p, job);
        shared.queue.jobs.released(at).arrive();
        if (steps > 0) issuer.attend(steps);
      }
      shared.ended.wait(0);
    }
    hopper::sync_warp();
    blackwell::fence_after_wait();
    blackwell::deallocate<1>(columns.first, Columns::count);
  }

  // A bias gets a loop of its own, so that the usual one pays nothing.
  template <bool may_have_bias>
  static PYHIP_DEVICE void weigh(const Arguments& p, Shared& shared, Columns columns, i32 warp) {
    const i32 tile = warp / group_warps - 1;
    TileSignals& signals = shared.signals[tile];
    u32 lap = 0, note_lap = 0;
    for (typename Queue::Jobs::Cursor at;; at.advance()) {
      const auto& announced = shared.queue.jobs.wait_until_filled(at);
      const Tile job = Queue::uniform_job(Queue::job_in(p, announced));
      if (job.index < 0) break;
      const Mask mask(p, job);
      auto queries = job.template scaled_queries<T>(p, Config::scales != 0);
      if constexpr (!may_have_bias) queries.bias = {};
      const auto find_rows = [&] { return Queue::job_in(p, announced).biased_rows(p); };
      WarpgroupSoftmax upper(queries, mask, first_row(tile, warp, 0), find_rows);
      WarpgroupSoftmax lower(queries, mask, first_row(tile, warp, 1), find_rows);

      PYHIP_NO_UNROLL
      for (i32 end = mask.range().end; end > mask.range().first; end -= block_n, lap ^= 1) {
        blackwell::take_over(signals.scored, lap);
        weigh_band(upper, columns.scores(tile).down(first_lane(warp, 0)), end - block_n, [] {});
        weigh_band(lower, columns.scores(tile).down(first_lane(warp, 1)), end - block_n, [&] {
          blackwell::fence_before_signal();
          signals.notes.send(note_lap, upper.factors(), lower.factors());
        });
        blackwell::wait_for_tensor_stores();
        blackwell::hand_over<1>(signals.weighed);
      }
      signals.notes.send(note_lap, upper.totals(), lower.totals());
      shared.queue.jobs.release(at);
    }
  }

  template <class Softmax, class OnFactors>
  static PYHIP_DEVICE void weigh_band(Softmax& softmax, blackwell::TensorAddress band,
                                      i32 first_key, const OnFactors& on_factors) {
    auto scores = blackwell::load_sums<block_n>(band);
    softmax.weigh(scores, first_key, on_factors);
    PYHIP_UNROLL
    for (i32 i = 0; i < block_n / 16; ++i)
      blackwell::store_operand(band.right(8 * i), to_chunk<T>(&scores.sums[8 * i]));
  }

  static PYHIP_DEVICE void correct(const Arguments& p, Shared& shared, Columns columns, i32 warp) {
    u32 summed_lap = 0, note_laps[tiles] = {};
    for (typename Queue::Jobs::Cursor at;; at.advance()) {
      const Tile job = shared.queue.read(p, at);
      if (job.index < 0) break;
      const i32 steps = steps_of(p, job);
      PYHIP_NO_UNROLL
      for (i32 step = 0; step < steps; ++step) {
        PYHIP_UNROLL
        for (i32 tile = 0; tile < tiles; ++tile) {
          RowFactors factors[warp_bands];
          shared.signals[tile].notes.receive(note_laps[tile], factors);
          if (step > 0) rescale_bands(columns.sums(tile), warp, factors);
          blackwell::hand_over<1>(shared.signals[tile].weighed);
        }
      }

      Results<T> results = job.template results<T>(p, p.dv, true, Config::scales != 0);
      if constexpr (Feed::splits) Parts<Config::block_m>::divert(p, job, results);
      PYHIP_UNROLL
      for (i32 tile = 0; tile < tiles; ++tile) {
        RowTotals totals[warp_bands];
        shared.signals[tile].notes.receive(note_laps[tile], totals);
        if (steps > 0) blackwell::take_over(shared.signals[tile].summed, summed_lap);
        PYHIP_NO_UNROLL
        for (i32 i = 0; i < warp_bands * Config::block_dv / part; ++i) {
          const i32 half = i % warp_bands, channel = i / warp_bands * part;
          const auto from = columns.sums(tile).down(first_lane(warp, half)).right(channel);
          store_rows(
              results, job.rows(), first_row(tile, warp, half), half == 0 ? totals[0] : totals[1],
              steps > 0 ? blackwell::load_sums<part>(from) : hopper::Accumulator<part>{}, channel);
        }
      }
      if (steps > 0) summed_lap ^= 1;
      shared.queue.jobs.release(at);
    }
    blackwell::hand_over<1>(shared.ended);
  }

  static PYHIP_DEVICE void rescale_bands(blackwell::TensorAddress sums, i32 warp,
                                         const RowFactors (&factors)[warp_bands]) {
    blackwell::fence_after_wait();
    PYHIP_UNROLL
    for (i32 half = 0; half < warp_bands; ++half) {
      if (!in_any_lane(factors[half][0] != 1 || factors[half][1] != 1)) continue;
      PYHIP_NO_UNROLL
      for (i32 channel = 0; channel < Config::block_dv; channel += part) {
        const auto at = sums.down(first_lane(warp, half)).right(channel);
        auto values = blackwell::load_sums<part>(at);
        rescale(values, factors[half]);
        blackwell::store_sums(at, values);
      }
      blackwell::wait_for_tensor_stores();
    }
  }
};

}  // namespace pyhip_aot::device::attention
