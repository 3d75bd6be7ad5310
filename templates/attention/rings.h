// The rings through which a feed gives flash attention its tiles. Tiles of keys go backwards from
// the end of their range, so only the last can overhang it, and only at the front, where it must
// hold zeros.
#pragma once

#include "common/attention/job.h"
#include "common/tma/pipeline.h"
#include "common/tma/swizzled_tile.h"

namespace pyhip_aot::device::attention {

// A job has one tile of `query_rows` for each warpgroup that works on its softmax.
template <class Config, i32 query_rows>
struct TileRings {
  using T = Element<Config::factor>;
  static constexpr bool is_fp8 = sizeof(T) == 1;
  static constexpr i32 block_n = Config::block_n, warpgroups = Config::block_m / query_rows;
  // Tiles are whole panels wide. Only block_d and block_dv channels of them are multiplied.
  template <i32 rows, i32 channels>
  using Panels =
      hopper::SwizzledTile<T, rows, cdiv<i32>(channels * sizeof(T), 128) * 128 / i32{sizeof(T)}>;
  using QueryTile = Panels<query_rows, Config::block_d>;
  using KeyTile = Panels<block_n, Config::block_d>;
  using ValueTile =
      Either<is_fp8, Panels<Config::block_dv, block_n>, Panels<block_n, Config::block_dv>>;

  // Each stage of `queries` belongs to one warpgroup.
  struct Rings {
    hopper::Pipeline<QueryTile, warpgroups * Config::query_stages> queries;
    hopper::Pipeline<KeyTile, Config::stages> keys;
    [[no_unique_address]] hopper::Pipeline<ValueTile, Config::stages> values;

    PYHIP_DEVICE void init(i32 loaders, i32 query_releases, i32 key_releases) {
      queries.init(1, query_releases);
      keys.init(loaders, key_releases);
      values.init(loaders, key_releases);
    }
  };

  using ValueCursor = typename decltype(Rings::values)::Cursor;
  struct Cursors {
    typename decltype(Rings::queries)::Cursor queries;
    typename decltype(Rings::keys)::Cursor keys;
    ValueCursor values;
  };

  static PYHIP_DEVICE void prefetch_descriptors(const typename Config::Arguments& p) {
    hopper::prefetch_descriptor(p.q);
    hopper::prefetch_descriptor(p.k);
    hopper::prefetch_descriptor(p.v);
  }

  // For one thread, as is the next.
  template <class Ring, class Corner>
  static PYHIP_DEVICE void fill(Ring& ring, typename Ring::Cursor& at, const TensorMap& map,
                                Corner corner) {
    auto& tile = ring.wait_until_free(at);
    ring.filled(at).arrive_expecting(sizeof(tile));
    tile.load(map, corner, ring.filled(at));
    at.advance();
  }

  // The axes of q are (channel, head, token, batch).
  static PYHIP_DEVICE void load_queries(Rings& rings, Cursors& at,
                                        const typename Config::Arguments& p,
                                        const Job<Config::block_m>& job) {
    const i32 tokens = query_rows >> p.pack_bits;
    hopper::DeepCorner<2> corner{
        job.first_head, 0, {job.queries.first + job.index * warpgroups * tokens, job.batch_index}};
    PYHIP_NO_UNROLL
    for (i32 i = 0; i < warpgroups; ++i, corner.outer[0] += tokens)
      fill(rings.queries, at.queries, p.q, corner);
  }
};

}  // namespace pyhip_aot::device::attention
