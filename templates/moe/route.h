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

struct Scan {
  i32 before;  // the sum over lower threads
  i32 total;
};

template <i32 threads>
struct ScanSpace {
  u32 totals[threads / wave_size];
};

template <i32 threads>
PYHIP_DEVICE Scan scan(ScanSpace<threads>& shared, u32 own) {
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
  for (i32 wave = 0; wave < threads / wave_size; ++wave) {
    const i32 total = load_shared<i32>(&shared.totals[wave]);
    sums.before += wave < own_wave ? total : 0;
    sums.total += total;
  }
  barrier();
  return sums;
}

template <class Config>
class Route {
  using Arguments = typename Config::Arguments;
  static constexpr i32 threads = Config::threads;
  static constexpr i32 in_flight = 16, round_slots = in_flight * threads;
  using Ids = Vector<i32, in_flight>;

 public:
  using Shared = ScanSpace<threads>;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const i32 id = block_x();
    const Tally own = p.expert_mask != nullptr ? tally<true>(p, id) : tally<false>(p, id);
    const i32 expert = held_before(p, shared, id);
    const i32 first_row = scan(shared, own.lower).total;
    const Scan equal = scan(shared, own.equal);
    const bool has_rows = is_held(p, id);
    // A mask with too many ones leaves its last experts out.
    const bool has_weights = has_rows && expert < p.experts;
    place_rows(p, id, own.rounds, has_rows ? first_row + equal.before : -1,
               has_weights ? expert : -1);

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
  // Of a thread's slots.
  struct Tally {
    u32 lower = 0;
    u32 equal = 0;
    u32 rounds = 0;  // bit r: some round r, r + 32, ... has a slot for this block to place
  };

  static PYHIP_DEVICE i32 slot_of(i32 round, i32 i) {
    return round * round_slots + i * threads + thread_id();
  }

  static PYHIP_DEVICE Ids ids_of(const Arguments& p, i32 round) {
    Ids ids{};
    PYHIP_UNROLL
    for (i32 i = 0; i < in_flight; ++i)
      ids[i] = load_global<i32>(p.topk_ids + min(slot_of(round, i), p.slots - 1));
    return ids;
  }

  // The first block takes the slots whose ids are out of range.
  static PYHIP_DEVICE bool is_stray(const Arguments& p, i32 id, u32 other) {
    return id == 0 && other >= static_cast<u32>(p.global_experts);
  }

  template <bool has_mask>
  static PYHIP_DEVICE Tally tally(const Arguments& p, i32 id) {
    Tally own;
    PYHIP_NO_UNROLL
    for (i32 round = 0; slot_of(round, 0) < p.slots; ++round) {
      const Ids ids = ids_of(p, round);
      bool has_own = false;
      PYHIP_UNROLL
      for (i32 i = 0; i < in_flight; ++i) {
        const u32 other = slot_of(round, i) < p.slots ? ids[i] : id + 1;
        const bool counts = !has_mask || load_global<i32>(p.expert_mask + min<u32>(other, id)) != 0;
        own.lower += other < static_cast<u32>(id) && counts ? 1 : 0;
        own.equal += other == static_cast<u32>(id) ? 1 : 0;
        has_own |= other == static_cast<u32>(id) || is_stray(p, id, other);
      }
      own.rounds |= u32{has_own} << round % 32;
    }
    return own;
  }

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
  static PYHIP_DEVICE void place_rows(const Arguments& p, i32 id, u32 rounds, i32 row, i32 expert) {
    PYHIP_NO_UNROLL
    for (i32 round = 0; slot_of(round, 0) < p.slots; ++round) {
      if ((rounds >> round % 32 & 1) == 0) continue;
      const Ids ids = ids_of(p, round);
      PYHIP_UNROLL
      for (i32 i = 0; i < in_flight; ++i) {
        const i32 slot = slot_of(round, i);
        if (slot >= p.slots || (ids[i] != id && !is_stray(p, id, ids[i]))) continue;
        store_global(p.row_of_slot + slot, ids[i] != id || expert < 0 ? -1 : row);
        if (ids[i] != id || row < 0) continue;
        store_global(static_cast<RowOwner*>(p.owners) + row++,
                     RowOwner{expert, expert < 0 ? -1 : slot / p.topk});
      }
    }
  }
};

// One block lists the tiles that have rows, so that a persistent grid can deal them out evenly.
template <class Config>
struct PackTiles {
  using Shared = ScanSpace<Config::threads>;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    i32 count = 0;
    for (i32 first = 0; first < p.row_tiles; first += Config::threads) {
      const i32 own = first + thread_id();
      const RowTile tile = own < p.row_tiles
                               ? load_global<RowTile>(static_cast<const RowTile*>(p.tiles) + own)
                               : RowTile{};
      const Scan used = scan(shared, tile.rows > 0 ? 1 : 0);
      if (tile.rows > 0)
        store_global(static_cast<RowTile*>(p.used_tiles) + count + used.before, tile);
      count += used.total;
    }
    if (thread_id() == 0) store_global(p.tile_count, count);
  }
};

}  // namespace pyhip_aot::device::moe
