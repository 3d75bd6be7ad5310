// The feed of prompts over a paged cache: a warpgroup that copies pages. A block starts on the job
// of its own number, and then takes the next that is free.
#pragma once

#include "attention/job_queue.h"
#include "paged_attention/page_copier.h"
#include "paged_attention/prompts.h"

namespace pyhip_aot::device::attention {

template <class Config, i32 query_rows>
class PagedFeed {
  using Arguments = typename Config::Arguments;
  using Stored = Element<Config::stored>;
  using Tile = Job<Config::block_m>;
  using Copier = PageCopier<Stored, Config::block_n, Config::block_d>;
  using Rows = typename Copier::Rows;
  using Slot = typename Copier::Slot;
  static constexpr i32 block_n = Config::block_n;
  static_assert(Config::block_dv == Config::block_d);

 public:
  using Tiles = TileRings<Config, query_rows>;
  static constexpr i32 job_readers = hopper::warpgroup_warps, arrivals = copier_threads;
  static constexpr i32 registers = sizeof(Stored) == 1      ? 104
                                   : Tiles::warpgroups == 3 ? 80
                                   : Config::block_d > 128  ? 72
                                                            : 88;
  static constexpr bool splits = true;

  // The first warp finds the jobs too. The others' accesses follow its word.
  template <class Shared>
  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared, i32 warp) {
    const Divisor page_size(p.page_size);
    typename Tiles::Cursors cursors;
    Prompts<Config> prompts(p, 1 << p.pack_bits);
    if (warp == 0) {
      hopper::wait_for_previous_kernel();
      prompts.survey();
    }
    auto number = static_cast<u32>(block_x());
    PYHIP_NO_UNROLL
    for (typename Shared::Jobs::Cursor at;; at.advance()) {
      if (warp == 0) {
        const Tile found = prompts[number];
        if (hopper::elect_one()) shared.announce(at, found);
      }
      const Tile job = shared.read(p, at);
      shared.jobs.release(at);
      if (job.index < 0) break;
      load(p, shared.rings, cursors, page_size, job, warp);
      if (warp == 0) number = p.fair_blocks + shuffle(take_number(p), 0);
    }
    hopper::let_next_kernel_start();
    hopper::finish_copies();
  }

 private:
  static PYHIP_DEVICE u32 take_number(const Arguments& p) {
    return lane_id() == 0 ? fetch_add(p.jobs_taken, 1) : 0;
  }

  static PYHIP_DEVICE void load(const Arguments& p, typename Tiles::Rings& rings,
                                typename Tiles::Cursors& at, const Divisor& page_size,
                                const Tile& job, i32 warp) {
    const KeyRange range = job.mask(p).range();
    if (range.first >= range.end) return;
    Copier copier(p, page_size, job.sequence, range, warp);
    const i32 head = job.first_head / p.group;
    const CacheHead<Stored> keys(p.k_cache + head * p.k_head_step, p.k_page_stride, p.k_slot_step,
                                 p.d);
    const CacheHead<Stored> values(p.v_cache + head * p.v_head_step, p.v_page_stride, p.v_slot_step,
                                   p.dv);
    const auto takes_boxes = [&](i32 key) {
      return sizeof(Stored) == 2 && p.page_size % box_keys == 0 && copier.is_inside(key);
    };
    const auto fill_keys = [&](i32 key, Slot own, const Rows& following) {
      if (takes_boxes(key)) return copier.fill_by_boxes(rings.keys, at.keys, p.k, head, own);
      copier.fill(rings.keys, at.keys, copier.rows(keys, own), following);
    };
    const auto fill_values = [&](i32 key, Slot own, const Rows& following) {
      if (takes_boxes(key)) return copier.fill_by_boxes(rings.values, at.values, p.v, head, own);
      copier.fill(rings.values, at.values, copier.rows(values, own), following);
    };
    // Keys stay a tile ahead of values.
    const auto after = [&](i32 filled_key, Slot own, Slot later) {
      return filled_key > range.first ? copier.rows(keys, later) : copier.rows(values, own);
    };

    i32 key = BandOfRuns<box_keys>(p, job).range().end - block_n;
    Slot slot = copier.find(key);
    Slot next = copier.find(key - block_n);
    copier.begin(copier.rows(keys, slot));
    fill_keys(key, slot, after(key, slot, next));
    if (warp == 0) {
      typename Tiles::Cursors own = at;
      if (hopper::elect_one()) Tiles::load_queries(rings, own, p, job);
      at.queries.advance(Tiles::warpgroups);
      hopper::sync_warp();
    }
    PYHIP_NO_UNROLL
    for (; key + block_n > range.first; key -= block_n) {
      const Slot later = copier.find(key - 2 * block_n);
      if (key > range.first) fill_keys(key - block_n, next, copier.rows(values, slot));
      fill_values(key, slot, after(key - block_n, next, later));
      slot = next;
      next = later;
    }
  }
};

}  // namespace pyhip_aot::device::attention
