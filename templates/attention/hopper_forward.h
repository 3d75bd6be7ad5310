// attention on Hopper. Each block stays for many tiles of queries. One thread finds them and loads
// with TMA; a warpgroup for each 64 rows multiplies, and stores from its registers.
#pragma once

#include "attention/hopper_main_loop.h"
#include "attention/hopper_order.h"
#include "attention/tiles.h"

namespace pyhip_aot::device::attention {

template <class Config>
struct TileBand : BandMask {
  PYHIP_DEVICE TileBand(const typename Config::Arguments& p,
                        const SequenceTile<Config::block_m>& tile, const QueryRows& rows)
      : BandMask(rows, Config::block_m, tile.keys.length, p.causal != 0, p.window_left) {}
};

// A tile has `p.pack` heads of each token: a power of two that divides those of one KV head.
template <class Config, class Mask = TileBand<Config>>
class WgmmaForward {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Loop = WarpgroupLoop<Config>;
  using Tile = SequenceTile<Config::block_m>;
  // 32 channels of the sums, after the trades that give each lane a whole chunk of a row.
  using Stored = Share<hopper::sums_fragment(32).traded(1, 4).traded(2, 8)>;
  static_assert(Loop::warpgroups == 2 || Loop::warpgroups == 3);
  static_assert(Config::threads == (Loop::warps + hopper::warpgroup_warps) * wave_size);

  struct alignas(16) Job {
    Tile tile;
    i32 first_head;
    i32 is_the_end;

    PYHIP_DEVICE QueryRows rows(const Arguments& p) const { return tile.rows(first_head, p.pack); }

    // A job takes two accesses.
    using Halves = Vector<Chunk, 2>;
    PYHIP_DEVICE void write(Halves& slot) const {
      store_shared(&slot[0], bit_cast<Halves>(*this)[0]);
      store_shared(&slot[1], bit_cast<Halves>(*this)[1]);
    }
    static PYHIP_DEVICE Job read(const Halves& slot) {
      return bit_cast<Job>(Halves{{load_shared<Chunk>(&slot[0]), load_shared<Chunk>(&slot[1])}});
    }
  };
  using Jobs = hopper::Pipeline<typename Job::Halves, 2>;

 public:
  struct Shared {
    [[no_unique_address]] typename Loop::Rings rings;  // `jobs` lies in its padding
    Jobs jobs;
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    if (warp == Loop::warps && hopper::elect_one()) {
      hopper::prefetch_descriptor(p.q);
      hopper::prefetch_descriptor(p.k);
      hopper::prefetch_descriptor(p.v);
      shared.rings.init();
      shared.jobs.init(1, Loop::warps);
      hopper::publish_barriers();
    }
    barrier();

    if (warp < Loop::warps) {
      hopper::raise_registers<Loop::warpgroups == 2 ? 232 : 160>();
      consume(p, shared, warp);
    } else {
      hopper::lower_registers<Loop::warpgroups == 2 ? 40 : 32>();
      if (warp == Loop::warps && hopper::elect_one()) produce(p, shared);
    }
  }

 private:
  static PYHIP_DEVICE void produce(const Arguments& p, Shared& shared) {
    typename Loop::Producer producer(shared.rings, p);
    typename Jobs::Cursor at;
    const auto announce = [&](const Job& job) {
      job.write(shared.jobs.wait_until_free(at));
      shared.jobs.filled(at).arrive();
      at.advance();
    };

    const u32 packs = p.heads / p.pack;
    const u32 batches = p.varlen != 0 ? 1 : p.batch;
    const u32 height = p.tiles / batches;
    const QueryTileOrder order(batches * packs, height, p.blocks, p.is_sloped != 0);
    hopper::wait_for_previous_kernel();
    order.for_each([&](u32 column, u32 number) {
      const Tile tile = Tile::find(p, p.pack, static_cast<i32>(column / packs * height + number));
      if (!tile.exists(p.pack)) return;
      const Job job{tile, static_cast<i32>(column % packs) * p.pack, 0};
      announce(job);
      const KeyRange range = Mask(p, tile, job.rows(p)).range();
      if (range.first >= range.end) return;
      const i32 tokens = hopper::wgmma_rows / p.pack;
      const i32 token = tile.queries.first + tile.index * Loop::warpgroups * tokens;
      producer.load({job.first_head, 0, {token, tile.batch_index}}, tokens,
                    {range.end - range.first,
                     0,
                     {tile.keys.first + range.first, job.first_head / p.group, tile.batch_index}});
    });
    announce({{}, 0, 1});
    hopper::let_next_kernel_start();
  }

  // Its accesses follow the producer's word, and so the end of the previous kernel.
  static PYHIP_DEVICE void consume(const Arguments& p, Shared& shared, i32 warp) {
    typename Loop::Consumer consumer(shared.rings, warp / hopper::warpgroup_warps);
    const u32 row = hopper::warp_rows * warp + Loop::Sums::Own::row();
    for (typename Jobs::Cursor at;; at.advance()) {
      const auto& announced = shared.jobs.wait_until_filled(at);
      const Job job = Job::read(announced);
      if (job.is_the_end != 0) break;
      Queries<T> queries{.rows = job.rows(p), .scale = p.scale};
      if (p.k_scale != nullptr) job.tile.scale_fp8(p, p.heads, queries);
      const Mask mask(p, job.tile, queries.rows);
      const KeyRange range = mask.range();
      WarpgroupSoftmax softmax(queries, row);
      typename Loop::Sums sums{};
      if (range.first < range.end) consumer.attend(mask, range, softmax, sums);
      store(p, Job::read(announced), row, softmax, sums);  // read again, to spare registers
      shared.jobs.release(at);
    }
    consumer.finish();
  }

  static PYHIP_DEVICE void store(const Arguments& p, const Job& job, u32 first_row,
                                 const WarpgroupSoftmax& softmax, const typename Loop::Sums& sums) {
    Results<T> results = job.tile.results(p, p.o, p.heads, Config::block_dv, true);
    if (p.v_scale != nullptr) results.scale = load_global<f32>(p.v_scale);
    PYHIP_UNROLL
    for (i32 row = 0; row < WarpgroupSoftmax::rows; ++row) {
      const Query query = job.rows(p)[first_row + Stored::down(row)];
      const bool exists = first_row + Stored::down(row) < job.rows(p).count();
      Exponentials total = softmax.total(row);
      const u32 kept = total.sum == 0 ? 0 : ~0U;
      const f32 factor = results.finish(query, total);
      T* const first = results.o.at(query) + Stored::column();
      PYHIP_UNROLL
      for (i32 channel = 0; channel < Config::block_dv; channel += 4 * chunk_values<T>) {
        Chunk pairs{};
        PYHIP_UNROLL
        for (i32 i = 0; i < 4; ++i) {
          const i32 c = channel / Stored::row_threads + 2 * i;
          pairs[i] = pack_pair<T>(sums.at(row, c) * factor, sums.at(row, c + 1) * factor) & kept;
        }
        trade<1>(pairs[0], pairs[1]);
        trade<1>(pairs[2], pairs[3]);
        trade<2>(pairs[0], pairs[2]);
        trade<2>(pairs[1], pairs[3]);
        if (exists) store_global(first + channel, pairs);
      }
      if (exists && Stored::rank_in_row() == 0 && results.lse.data != nullptr) {
        store_global(results.lse.at(query), total.natural_log());
      }
    }
  }
};

}  // namespace pyhip_aot::device::attention
