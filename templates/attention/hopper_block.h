// A block of flash attention on Hopper, which stays for many jobs. A `Feed`, in the last warpgroup,
// finds them and loads; a warpgroup for each 64 rows multiplies, and stores from its registers.
#pragma once

#include "attention/hopper_main_loop.h"
#include "attention/hopper_store.h"
#include "common/attention/parts.h"

namespace pyhip_aot::device::attention {

struct JobBand : BandMask {
  template <class Arguments, class Job>
  PYHIP_DEVICE JobBand(const Arguments& p, const Job& job) : BandMask(job.mask(p)) {}
};

// Its tiles start at multiples of `run`, so the first may pass the last key that the job sees.
template <i32 run>
struct BandOfRuns : JobBand {
  using JobBand::JobBand;

  PYHIP_DEVICE KeyRange range() const {
    const KeyRange own = JobBand::range();
    return own.first < own.end ? KeyRange{own.first, cdiv(own.end, run) * run} : own;
  }
};

// A job has 2^`p.pack_bits` heads of each token, which divides those of one KV head. One
// with a negative index ends the block.
template <class Config, class Feed, class Mask = JobBand>
class WgmmaBlock {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Loop = WarpgroupLoop<Config>;
  using Tile = Job<Config::block_m>;
  using Words = Vector<Chunk, sizeof(Tile) / chunk_bytes>;
  static constexpr i32 words = Words::size - (Feed::splits ? 0 : 1);  // the last is the split
  static_assert(Loop::warpgroups == 2 || Loop::warpgroups == 3);
  static_assert(Config::threads == (Loop::warps + hopper::warpgroup_warps) * wave_size);

 public:
  struct Shared {
    using Jobs = hopper::Pipeline<Words, 2>;
    [[no_unique_address]] typename Loop::Rings rings;  // `jobs` lies in its padding
    Jobs jobs;

    // For one thread.
    PYHIP_DEVICE void announce(typename Jobs::Cursor at, const Tile& job) {
      Words& slot = jobs.wait_until_free(at);
      PYHIP_UNROLL
      for (i32 i = 0; i < words; ++i) store_shared(&slot[i], bit_cast<Words>(job)[i]);
      jobs.filled(at).arrive();
    }

    PYHIP_DEVICE Tile read(const Arguments& p, typename Jobs::Cursor at) {
      return job_in(p, jobs.wait_until_filled(at));
    }
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    if (warp == Loop::warps && hopper::elect_one()) {
      Feed::prepare(p);
      shared.rings.init(Feed::arrivals);
      shared.jobs.init(1, Loop::warps + Feed::job_readers);
      hopper::publish_barriers();
    }
    barrier();

    // What the block starts with, less the feed's.
    constexpr i32 registers =
        ((Loop::warpgroups == 2 ? 504 : 512) - Feed::registers) / Loop::warpgroups;
    if (warp < Loop::warps) {
      hopper::raise_registers<registers / 8 * 8>();
      if constexpr (requires { p.softcap; }) {
        if (p.softcap != 0 || p.alibi_slopes != nullptr || p.draft_mask != nullptr)
          return consume<true>(p, shared, warp);
      }
      consume<false>(p, shared, warp);
    } else {
      hopper::lower_registers<Feed::registers>();
      Feed::run(p, shared, warp - Loop::warps);
    }
  }

 private:
  static PYHIP_DEVICE u32 first_row() {
    return hopper::warp_rows * hopper::uniform_wave_id() + Loop::Sums::Own::row();
  }

  static PYHIP_DEVICE Tile job_in(const Arguments& p, const Words& slot) {
    auto all = bit_cast<Words>(Tile{});
    PYHIP_UNROLL
    for (i32 i = 0; i < words; ++i) all[i] = load_shared<Chunk>(&slot[i]);
    Tile job = bit_cast<Tile>(all);
    job.heads = 1 << p.pack_bits;  // so that the compiler divides by shifting
    return job;
  }

  // What the main loop keeps can then stay in uniform registers.
  static PYHIP_DEVICE Tile uniform_job(Tile job) {
    const auto of_first_lane = [](i32 value) { return static_cast<i32>(shuffle(value, 0)); };
    job.queries.length = of_first_lane(job.queries.length);
    job.keys.length = of_first_lane(job.keys.length);
    job.shown = {of_first_lane(job.shown.first), of_first_lane(job.shown.end)};
    job.index = of_first_lane(job.index);
    return job;
  }

  // Its accesses follow the feed's word, and so the end of the previous kernel. It reads the job
  // again wherever that spares registers in the main loop. A bias gets a loop of its own, so that
  // the usual one pays nothing.
  template <bool may_have_bias>
  static PYHIP_DEVICE void consume(const Arguments& p, Shared& shared, i32 warp) {
    typename Loop::Consumer consumer(shared.rings, warp / hopper::warpgroup_warps);
    for (typename Shared::Jobs::Cursor at;; at.advance()) {
      const Words& announced = shared.jobs.wait_until_filled(at);
      const Tile job = uniform_job(job_in(p, announced));
      if (job.index < 0) break;
      const Mask mask(p, job);
      const KeyRange range = mask.range();
      auto queries = job.template scaled_queries<Element<Config::factor>>(p, Config::scales != 0);
      if constexpr (!may_have_bias) queries.bias = {};
      WarpgroupSoftmax softmax(queries, mask, first_row(),
                               [&] { return job_in(p, announced).biased_rows(p); });
      typename Loop::Sums sums{};
      if (range.first < range.end) {
        if constexpr (may_have_bias) {
          consumer.attend_frugally(range, softmax, sums);
        } else {
          consumer.attend(range, softmax, sums);
        }
      }

      const Tile done = job_in(p, announced);
      Results<T> results = done.template results<T>(p, p.dv, true, Config::scales != 0);
      if constexpr (Feed::splits) Parts<Config::block_m>::divert(p, done, results);
      store_rows(results, done.rows(), first_row(), softmax.totals(), sums, 0);
      shared.jobs.release(at);
    }
    consumer.finish();
  }
};

}  // namespace pyhip_aot::device::attention
