// Sorts the (token, slot) pairs by expert. A block takes one expert and reads every id, so blocks
// need nothing of each other, and the order is the same in every run.
#pragma once

#include "prelude/lanes.h"

namespace pyhip_aot::device::moe {

// Up to block_m sorted rows of one expert. An unused one has no rows.
struct alignas(16) RowTile {
  i32 expert;
  i32 first_row;
  i32 rows;
  i32 padding;
};

// Of a sorted row. One that belongs to no expert here has -1 for both.
struct alignas(8) RowOwner {
  i32 expert;
  i32 token;
};

template <class Config>
class Route {
  using Arguments = typename Config::Arguments;
  static constexpr i32 threads = Config::threads, waves = threads / wave_size;

 public:
  struct Shared {
    u32 totals[waves];
  };

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 id = block_x();
    u32 own_lower = 0;
    u32 own_equal = 0;
    PYHIP_UNROLL_BY_8
    for (i32 slot = thread_id(); slot < p.slots; slot += threads) {
      const i32 other = load_global<i32>(p.topk_ids + slot);
      own_equal += other == id ? 1 : 0;
      own_lower += other >= 0 && other < id && is_held(p, other) ? 1 : 0;
    }
    const i32 expert = held_before(p, shared, id);
    const i32 first_row = scan(shared, own_lower).total;
    const Scan equal = scan(shared, own_equal);
    const bool has_rows = is_held(p, id);
    // A mask with too many ones leaves its last experts out.
    const bool has_weights = has_rows && expert < p.experts;
    place_rows(p, id, has_rows ? first_row + equal.before : -1, has_weights ? expert : -1);

    const i32 end_row = first_row + (has_rows ? equal.total : 0);
    const bool is_last = id + 1 == p.global_experts;
    const i32 first_tile = first_tile_of(p, expert, first_row);
    const i32 end_tile =
        is_last ? p.row_tiles : first_tile_of(p, expert + (has_rows ? 1 : 0), end_row);
    for (i32 tile = first_tile + thread_id(); tile < end_tile; tile += threads) {
      const i64 row = first_row + i64{tile - first_tile} * p.block_m;
      const auto rows =
          static_cast<i32>(has_weights ? min<i64>(max<i64>(end_row - row, 0), p.block_m) : 0);
      store_global(static_cast<RowTile*>(p.tiles) + tile,
                   RowTile{expert, static_cast<i32>(row), rows, 0});
    }
    for (i32 row = end_row + thread_id(); is_last && row < p.slots; row += threads) {
      store_global(static_cast<RowOwner*>(p.owners) + row, RowOwner{-1, -1});
    }
  }

 private:
  struct Scan {
    i32 before;  // the sum over lower threads
    i32 total;
  };

  static PYHIP_DEVICE bool is_held(const Arguments& p, i32 id) {
    return p.expert_mask == nullptr || load_global<i32>(p.expert_mask + id) != 0;
  }

  static PYHIP_DEVICE i32 held_before(const Arguments& p, Shared& shared, i32 id) {
    if (p.expert_mask == nullptr) return id;
    u32 held = 0;
    for (i32 other = thread_id(); other < id; other += threads) held += is_held(p, other) ? 1 : 0;
    return scan(shared, held).total;
  }

  // Either bound leaves room for the tiles of all lower experts, whatever their counts are.
  static PYHIP_DEVICE i32 first_tile_of(const Arguments& p, i32 expert, i32 first_row) {
    return min(min(first_row, first_row / p.block_m + expert), p.row_tiles);
  }

  // `row` is the thread's first, or -1 if the expert is elsewhere.
  static PYHIP_DEVICE void place_rows(const Arguments& p, i32 id, i32 row, i32 expert) {
    PYHIP_UNROLL_BY_8
    for (i32 slot = thread_id(); slot < p.slots; slot += threads) {
      const i32 other = load_global<i32>(p.topk_ids + slot);
      if (other == id) {
        store_global(p.row_of_slot + slot, expert < 0 ? -1 : row);
        if (row >= 0) {
          store_global(static_cast<RowOwner*>(p.owners) + row++,
                       RowOwner{expert, expert < 0 ? -1 : slot / p.topk});
        }
      } else if (id == 0 && (other < 0 || other >= p.global_experts)) {
        store_global(p.row_of_slot + slot, -1);
      }
    }
  }

  static PYHIP_DEVICE Scan scan(Shared& shared, u32 own) {
    u32 through = own;
    PYHIP_UNROLL
    for (i32 step = 1; step < wave_size; step *= 2) {
      const u32 lower = shuffle(through, max(lane_id() - step, 0));
      through += lane_id() >= step ? lower : 0;
    }
    if (lane_id() == wave_size - 1) store_shared(&shared.totals[wave_id()], through);
    barrier();
    Scan sums{static_cast<i32>(through - own), 0};
    const i32 own_wave = thread_id() / wave_size;
    PYHIP_UNROLL
    for (i32 wave = 0; wave < waves; ++wave) {
      const i32 total = load_shared<i32>(&shared.totals[wave]);
      sums.before += wave < own_wave ? total : 0;
      sums.total += total;
    }
    barrier();
    return sums;
  }
};

}  // namespace pyhip_aot::device::moe
