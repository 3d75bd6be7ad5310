// How a feed tells the rest of its block of each job.
#pragma once

#include "attention/rings.h"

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

// A job has 2^`p.pack_bits` heads of each token, which divides those of one KV head. One with a
// negative index ends the block. Unless the feed `splits` keys among jobs, a word is saved.
template <class Config, class Rings, bool splits>
struct JobQueue {
  using Arguments = typename Config::Arguments;
  using Tile = Job<Config::block_m>;
  using Words = Vector<Chunk, sizeof(Tile) / chunk_bytes>;
  using Jobs = hopper::Pipeline<Words, 2>;
  static constexpr i32 words = Words::size - (splits ? 0 : 1);

  [[no_unique_address]] Rings rings;  // `jobs` lies in its padding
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

  static PYHIP_DEVICE Tile job_in(const Arguments& p, const Words& slot) {
    auto all = bit_cast<Words>(Tile{});
    PYHIP_UNROLL
    for (i32 i = 0; i < words; ++i) all[i] = load_shared<Chunk>(&slot[i]);
    Tile job = bit_cast<Tile>(all);
    job.heads = 1 << p.pack_bits;  // so that the compiler divides by shifting
    return job;
  }

  // For a whole warp. What a main loop keeps can then stay in uniform registers.
  static PYHIP_DEVICE Tile uniform_job(Tile job) {
    const auto of_first_lane = [](i32 value) { return static_cast<i32>(shuffle(value, 0)); };
    job.queries.length = of_first_lane(job.queries.length);
    job.keys.length = of_first_lane(job.keys.length);
    job.shown = {of_first_lane(job.shown.first), of_first_lane(job.shown.end)};
    job.index = of_first_lane(job.index);
    return job;
  }
};

}  // namespace pyhip_aot::device::attention
