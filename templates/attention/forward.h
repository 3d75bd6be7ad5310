// attention: a block takes one tile of one sequence's queries, for the heads of one KV head.
#pragma once

#include "attention/tiles.h"
#include "common/attention/flash.h"
#include "common/attention/ping_pong.h"
#include "common/long_grid.h"
#include "common/parked.h"

namespace pyhip_aot::device::attention {

// Unless `takes_any`, rows are aligned. Unless `pads`, they have block_d and block_dv channels.
template <class Config, bool takes_turns = false>
class Forward {
  using Arguments = typename Config::Arguments;
  using T = Element<Config::dtype>;
  using Stored = Element<Config::stored>;
  using Tile = Job<Config::block_m>;
  using Key = Either<Config::multiplies_fp8 != 0, Stored, T>;
  // Keys that stay FP8 are loaded as if each two channels were one of 16 bits.
  static constexpr i32 key_packing = values_in<T, Key>;

  template <i32 channels, class Piece>
  using Loader =
      Either<takes_turns, KeyRows<DenseRows<Stored>>,
             Either<Config::async_copy != 0, CopyLoader<Config, channels, DenseRows<Stored>>,
                    GatherLoader<Config, channels, Piece, DenseRows<Stored>>>>;
  using KeyLoader =
      Loader<Config::block_d / key_packing, RowPiece<T, Either<key_packing == 2, T, Stored>>>;
  using ValueLoader = Loader<Config::block_dv, RowPiece<T, Stored>>;
  using Block = Either<takes_turns, PingPongFlash<Config, DenseRows<Stored>>,
                       Flash<Config, KeyLoader, ValueLoader, Key, T, Key>>;

 public:
  using Shared = typename Block::Shared;

  static PYHIP_DEVICE void run(const Arguments& p, Shared& shared) {
    const u32 blocks = p.tiles * p.kv_heads;
    if (block_number() >= blocks) return;
    // Blocks are dealt to the XCDs in turn. Each keeps to its own keys if that is as much work.
    const bool is_even = (p.varlen != 0 ? p.kv_heads : p.kv_heads * p.batch) % xcds == 0;
    const u32 position =
        is_even ? block_number() % xcds * (blocks / xcds) + block_number() / xcds : block_number();
    const auto kv_head = static_cast<i32>(position / p.tiles);
    // Under a causal mask the last tiles take longest, so they start first.
    const i32 number = p.tiles - 1 - static_cast<i32>(position % p.tiles);
    const Tile tile = find_tile<Config::block_m>(p, number, kv_head * p.group, p.group);
    if (tile.exists()) attend(p, shared, tile, kv_head);
  }

 private:
  static PYHIP_DEVICE void attend(const Arguments& p, Shared& shared, const Tile& tile,
                                  i32 kv_head) {
    const bool is_aligned = Config::takes_any == 0 || p.is_aligned != 0;
    const i32 d = Config::pads != 0 ? p.d : Config::block_d;
    const i32 dv = Config::pads != 0 ? p.dv : Config::block_dv;
    const i64 b = tile.batch_index;

    Queries<Stored> queries = tile.template scaled_queries<Stored>(p, sizeof(Stored) == 1);
    const ByQuery<const Stored> q{p.q + b * p.q_batch_stride, p.q_row_stride, p.q_head_stride};
    queries.q = q.from_token(tile.queries.first);
    queries.channels = d;
    queries.is_aligned = is_aligned;

    const BandMask mask = tile.mask(p);
    const KeyRange range = mask.range();
    const Stored* k = p.k + b * p.k_batch_stride + kv_head * p.k_head_stride;
    const Stored* v = p.v + b * p.v_batch_stride + kv_head * p.v_head_stride;
    const DenseRows<Stored> keys{k + tile.keys.first * p.k_row_stride, p.k_row_stride};
    const DenseRows<Stored> values{v + tile.keys.first * p.v_row_stride, p.v_row_stride};
    const Parked parked(tile);
    using Rows = KeyRows<DenseRows<Stored>>;
    Block::run(
        shared, queries, KeyLoader(Rows{keys, range, d / key_packing, is_aligned}),
        ValueLoader(Rows{values, range, dv, is_aligned}), range, mask, dv,
        [&] { return parked.get().biased_rows(read_anew(p)); },
        [&] {
          return parked.get().template results<T>(read_anew(p), dv, is_aligned,
                                                  sizeof(Stored) == 1);
        });
  }
};

template <class Config>
using PingPongForward = Forward<Config, true>;

}  // namespace pyhip_aot::device::attention
