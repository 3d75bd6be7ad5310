// A block of flash attention on Hopper, which stays for many jobs. A `Feed`, in the last warpgroup,
// finds them and loads; a warpgroup for each 64 rows multiplies, and stores from its registers.
#pragma once

#include "attention/hopper_main_loop.h"
#include "attention/job_queue.h"
#include "attention/warp_store.h"
#include "common/attention/parts.h"

namespace pyhip_aot::device::attention {

template <class Config, class Feed, class Mask = JobBand>
class WgmmaBlock {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Loop = WarpgroupLoop<Config>;
  using Tile = Job<Config::block_m>;
  static_assert(Loop::warpgroups == 2 || Loop::warpgroups == 3);
  static_assert(Config::threads == (Loop::warps + hopper::warpgroup_warps) * wave_size);

 public:
  using Shared = JobQueue<Config, typename Feed::Tiles::Rings, Feed::splits>;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 warp = hopper::uniform_wave_id();
    if (warp == Loop::warps && hopper::elect_one()) {
      Feed::Tiles::prefetch_descriptors(p);
      shared.rings.init(Feed::arrivals, hopper::warpgroup_warps, Loop::warps);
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

  // Its accesses follow the feed's word, and so the end of the previous kernel. It reads the job
  // again wherever that spares registers in the main loop. A bias gets a loop of its own, so that
  // the usual one pays nothing.
  template <bool may_have_bias>
  static PYHIP_DEVICE void consume(const Arguments& p, Shared& shared, i32 warp) {
    typename Loop::Consumer consumer(shared.rings, warp / hopper::warpgroup_warps);
    for (typename Shared::Jobs::Cursor at;; at.advance()) {
      const auto& announced = shared.jobs.wait_until_filled(at);
      const Tile job = Shared::uniform_job(Shared::job_in(p, announced));
      if (job.index < 0) break;
      const Mask mask(p, job);
      const KeyRange range = mask.range();
      auto queries = job.template scaled_queries<Element<Config::factor>>(p, Config::scales != 0);
      if constexpr (!may_have_bias) queries.bias = {};
      WarpgroupSoftmax softmax(queries, mask, first_row(),
                               [&] { return Shared::job_in(p, announced).biased_rows(p); });
      typename Loop::Sums sums{};
      if (range.first < range.end) {
        if constexpr (may_have_bias) {
          consumer.attend_frugally(range, softmax, sums);
        } else {
          consumer.attend(range, softmax, sums);
        }
      }

      const Tile done = Shared::job_in(p, announced);
      Results<T> results = done.template results<T>(p, p.dv, true, Config::scales != 0);
      if constexpr (Feed::splits) Parts<Config::block_m>::divert(p, done, results);
      store_rows(results, done.rows(), first_row(), softmax.totals(), sums, 0);
      shared.jobs.release(at);
    }
    consumer.finish();
  }
};

}  // namespace pyhip_aot::device::attention
