// attention's feed: one thread finds the block's tiles of queries, and loads with TMA.
#pragma once

#include "attention/job_queue.h"
#include "attention/tile_order.h"
#include "attention/tiles.h"

namespace pyhip_aot::device::attention {

template <class Config, i32 query_rows, class Mask = JobBand>
class DenseFeed {
  using Arguments = typename Config::Arguments;
  using Tile = Job<Config::block_m>;

 public:
  using Tiles = TileRings<Config, query_rows>;
  static constexpr i32 job_readers = 0, arrivals = 1;
  static constexpr i32 registers = Tiles::warpgroups == 2 ? 40 : 32;
  static constexpr bool splits = false;

  template <class Shared>
  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared, i32 warp) {
    if (warp != 0 || !hopper::elect_one()) return;
    typename Tiles::Cursors cursors;
    typename Shared::Jobs::Cursor at;
    const i32 pack = 1 << p.pack_bits;
    const u32 packs = p.heads >> p.pack_bits;
    const u32 batches = p.varlen != 0 ? 1 : p.batch;
    const u32 height = p.tiles / batches;
    const QueryTileOrder order(batches * packs, height, p.blocks, p.is_sloped != 0);
    hopper::wait_for_previous_kernel();
    order.for_each([&](u32 column, u32 number) {
      const Tile job = find_tile<Config::block_m>(p, column / packs * height + number,
                                                  column % packs * pack, pack);
      if (!job.exists()) return;
      shared.announce(at, job);
      at.advance();
      const KeyRange range = Mask(p, job).range();
      if (range.first >= range.end) return;
      if constexpr (sizeof(Element<Config::factor>) == 1) {
        load_fp8(p, shared.rings, cursors, job, range);
      } else {
        load(p, shared.rings, cursors, job, range);
      }
    });
    shared.announce(at, {.index = -1});
    hopper::let_next_kernel_start();
  }

 private:
  // The axes of k and v are (channel, key, first key, head, batch), where both kinds of key have
  // the rows' stride. So a key counts from the start of the range, and TMA gives zeros for those
  // before.
  static PYHIP_DEVICE void load(const Arguments& p, typename Tiles::Rings& rings,
                                typename Tiles::Cursors& at, const Tile& job, KeyRange range) {
    constexpr i32 block_n = Config::block_n;
    hopper::DeepCorner<3> keys{
        range.end - range.first - block_n,
        0,
        {job.keys.first + range.first, job.first_head / p.group, job.batch_index}};
    Tiles::fill(rings.keys, at.keys, p.k, keys);
    Tiles::load_queries(rings, at, p, job);
    PYHIP_NO_UNROLL
    for (hopper::DeepCorner<3> values = keys; values.row > -block_n; values.row -= block_n) {
      keys.row = values.row - block_n;
      if (keys.row > -block_n) Tiles::fill(rings.keys, at.keys, p.k, keys);
      Tiles::fill(rings.values, at.values, p.v, values);
    }
  }

  // Here k has plain axes, and v is transposed.
  static PYHIP_DEVICE void load_fp8(const Arguments& p, typename Tiles::Rings& rings,
                                    typename Tiles::Cursors& at, const Tile& job, KeyRange range) {
    constexpr i32 block_n = Config::block_n;
    using Corner = hopper::DeepCorner<2>;
    const i32 head = job.first_head / p.group;
    Tiles::fill(rings.keys, at.keys, p.k, Corner{range.end - block_n, 0, {head, job.batch_index}});
    Tiles::load_queries(rings, at, p, job);
    PYHIP_NO_UNROLL
    for (i32 key = range.end - block_n; key + block_n > range.first; key -= block_n) {
      if (key > range.first)
        Tiles::fill(rings.keys, at.keys, p.k, Corner{key - block_n, 0, {head, job.batch_index}});
      Tiles::fill(rings.values, at.values, p.v, Corner{0, key, {head, job.batch_index}});
    }
  }
};

}  // namespace pyhip_aot::device::attention
