// A loader brings keys or values to shared memory, a tile at a time:
//
//   buffers, copies    the tiles that it needs there, and its copies in flight for each
//   start(shared)      begins to load the first tile
//   advance(shared)    gives the next tile, complete after a barrier, and begins the one after
//
// It reads no key outside its range. Their places hold zeros, or copies of a key inside it.
#pragma once

#include "common/attention/key_range.h"
#include "common/attention/panel_tile.h"
#include "common/chunks.h"

namespace pyhip_aot::device::attention {

// An address for a copy: `base` is the same in the whole wave, and `offset` is under window_bytes.
struct Reach {
  const void* base;
  u32 offset;
};

// A source says where keys lie. find(key) looks a key up, a tile ahead of its use, and
// at(found, key, column) is the address of a chunk. One look-up serves `keys_together` keys from a
// multiple of that number. This source has plain rows.
template <class Stored>
struct DenseRows {
  using Value = Stored;
  static constexpr i32 keys_together = 1;
  const Stored* first;
  i64 stride;

  PYHIP_DEVICE i32 find(i32 /*key*/) const { return 0; }
  PYHIP_DEVICE const Stored* at(i32 /*found*/, i32 key, u32 column) const {
    return first + static_cast<u32>(key) * stride + column * chunk_values<Stored>;
  }

  PYHIP_DEVICE i32 find_for_wave(i32 /*key*/) const { return 0; }
  PYHIP_DEVICE Reach reach(i32 /*found*/, i32 tile_key, u32 row) const {
    return {at(0, tile_key, 0), row * static_cast<u32>(stride * sizeof(Stored))};
  }
};

// A piece is what a thread loads of one panel. Here it is a chunk of one key's channels. With
// `keys_adjacent`, the next chunk in memory belongs to the next key.
template <class T, class Stored, bool keys_adjacent = false>
struct RowPiece {
  static constexpr i32 panel_values = panel_cells * chunk_values<T>;
  static constexpr i32 keys = 1, chunks = 1, across = panel_values / chunk_values<Stored>;
  static constexpr bool lanes_go_down = keys_adjacent;
  static constexpr i32 channel_spread = 1;

  template <class Tile>
  static PYHIP_DEVICE void store(const Tile& tile, Place lane, Place step, const Chunk (&raw)[1],
                                 KeyRange /*real*/) {
    constexpr u32 cells = panel_cells / across;
    PYHIP_UNROLL
    for (u32 i = 0; i < cells; ++i) {
      store_shared(tile.at({lane.row, lane.column * cells}, {step.row, step.column + i}),
                   widened<T, Stored>(raw[0], i));
    }
  }
};

// Four channels, each a chunk of consecutive keys. Those outside `real` may hold anything.
template <class T, class Stored>
struct ColumnPiece {
  static constexpr i32 panel_values = panel_channels;
  static constexpr i32 keys = chunk_values<Stored>, chunks = 4, across = panel_channels / 4;
  static constexpr bool lanes_go_down = false;
  static constexpr i32 channel_spread = keys;  // values of a chunk that one channel stands for

  template <class Tile>
  static PYHIP_DEVICE void store(const Tile& tile, Place lane, Place step, const Chunk (&raw)[4],
                                 KeyRange real) {
    PYHIP_UNROLL
    for (i32 cell = 0; cell < keys / 8; ++cell) {
      Chunk channels[4];
      PYHIP_UNROLL
      for (i32 i = 0; i < 4; ++i) channels[i] = widened<T, Stored>(raw[i], cell);
      PYHIP_UNROLL
      for (i32 i = 0; i < 8; ++i) {
        const u32 key = 8 * cell + i;
        const u32 kept = real.holds(key) ? ~0U : 0;
        const Quad quad{{interleaved(channels[0][i / 2], channels[1][i / 2], i % 2) & kept,
                         interleaved(channels[2][i / 2], channels[3][i / 2], i % 2) & kept}};
        store_shared(tile.quad_at(lane, {step.row + key, step.column}), quad);
      }
    }
  }
};

// What a loader reads: `channels` of each key in `range`, which is not empty.
template <class Source>
struct KeyRows {
  Source source;
  KeyRange range;
  i32 channels;
  bool is_aligned;
};

// Through registers, from any source.
template <class Config, i32 most_channels, class Piece, class Source>
class GatherLoader {
 public:
  static constexpr i32 buffers = 1, copies = 0;
  using Tile = PanelTile<Config::block_n>;

  PYHIP_DEVICE explicit GatherLoader(const KeyRows<Source>& rows)
      : rows_(rows), tile_key_(rows.range.origin(Config::block_n)) {}

  PYHIP_DEVICE void start(Chunk* /*shared*/) {
    found_ = find(tile_key_);
    fetch([](i32 /*turn*/) {});
  }

  // Each panel's registers are refilled as soon as they are stored, so loads are always in flight.
  PYHIP_DEVICE Tile advance(Chunk* shared) {
    const i32 stored_key = tile_key_;
    tile_key_ += Config::block_n;
    fetch([&](i32 turn) { store(Tile(shared), stored_key, turn); });
    return Tile(shared);
  }

  // One whole tile, with nothing left in flight.
  PYHIP_DEVICE void load_now(const Tile& tile, i32 tile_key) {
    tile_key_ = tile_key;
    start(nullptr);
    PYHIP_UNROLL
    for (i32 turn = 0; turn < turns; ++turn) store(tile, tile_key, turn);
  }

 private:
  // Threads cover a panel `down` pieces at a time. If there are more, teams take turns at panels.
  static constexpr i32 pieces_down = Config::block_n / Piece::keys;
  static constexpr i32 down = min(Config::threads / Piece::across, pieces_down);
  static constexpr i32 rounds = pieces_down / down;
  static constexpr i32 teams = Config::threads / Piece::across / down;
  static constexpr i32 turns = cdiv(most_channels / Piece::panel_values, teams);
  static_assert(rounds * down == pieces_down && teams * down * Piece::across == Config::threads);
  static constexpr i32 rounds_a_find = cdiv(Source::keys_together, down* Piece::keys);
  using Found = Vector<i32, rounds / rounds_a_find>;

  static PYHIP_DEVICE u32 team() {
    return static_cast<u32>(thread_id()) / (down * Piece::across) % teams;
  }
  static PYHIP_DEVICE Place lane_place() {
    u32 id = static_cast<u32>(thread_id()) % (down * Piece::across);
    // The widest heads have no registers for addresses that the compiler would work out only once.
    if constexpr (most_channels >= 512 && wave_size == 32) pin(id);
    const u32 first = team() * Piece::across;
    if constexpr (Piece::lanes_go_down) return {id % down * Piece::keys, first + id / down};
    return {id / Piece::across * Piece::keys, first + id % Piece::across};
  }
  static PYHIP_DEVICE u32 round_row(i32 round) { return round * down * Piece::keys; }
  PYHIP_DEVICE bool has_panel(i32 turn) const {
    const u32 channels = channels_multiplied<Config>(rows_.channels, most_channels);
    return turn * teams + team() < cdiv<u32>(channels, Piece::panel_values);
  }

  static PYHIP_DEVICE i32 key_of(i32 tile_key, i32 round) {
    return tile_key + static_cast<i32>(round_row(round) + lane_place().row);
  }
  PYHIP_DEVICE i32 nearest_key(i32 tile_key, i32 round) const {
    return rows_.range.nearest(key_of(tile_key, round)) & -Piece::keys;
  }

  PYHIP_DEVICE Found find(i32 tile_key) const {
    Found found{};
    PYHIP_UNROLL
    for (i32 i = 0; i < Found::size; ++i) {
      found[i] = rows_.source.find(nearest_key(tile_key, i * rounds_a_find));
    }
    return found;
  }

  template <class BeforeTurn>
  PYHIP_DEVICE void fetch(const BeforeTurn& before_turn) {
    keep_order();
    const Found found = found_;
    found_ = find(tile_key_ + Config::block_n);
    with_chunk_loads(rows_.is_aligned, [&](const auto& load) {
      PYHIP_UNROLL
      for (i32 turn = 0; turn < turns; ++turn) {
        keep_order();
        before_turn(turn);
        // A spare team rereads the first panel: after a branch the waits could not count loads.
        if (teams == 1 && !has_panel(turn)) continue;
        const u32 piece = has_panel(turn) ? turn * teams * Piece::across + lane_place().column
                                          : lane_place().column % Piece::across;
        PYHIP_UNROLL
        for (i32 i = 0; i < rounds * Piece::chunks; ++i) {
          const i32 round = i / Piece::chunks;
          const auto at = [&](u32 column) {
            return rows_.source.at(found[round / rounds_a_find], nearest_key(tile_key_, round),
                                   column);
          };
          const u32 column = piece * Piece::chunks + i % Piece::chunks;
          Chunk& fetched = fetched_[turn][round][i % Piece::chunks];
          if constexpr (Config::pads != 0) {
            fetched = load_within_row<typename Source::Value>(
                load, at, column, rows_.channels * Piece::channel_spread);
          } else {
            fetched = load(at(column));
          }
        }
      }
    });
    keep_order();
  }

  PYHIP_DEVICE void store(const Tile& tile, i32 tile_key, i32 turn) const {
    if (!has_panel(turn)) return;
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const i32 key = key_of(tile_key, round);
      const Place step{round_row(round), static_cast<u32>(turn * teams * panel_cells)};
      Piece::store(tile, lane_place(), step, fetched_[turn][round],
                   {rows_.range.first - key, rows_.range.end - key});
    }
  }

  KeyRows<Source> rows_;
  i32 tile_key_;
  Found found_ = {};  // for the tile that is fetched next
  Chunk fetched_[turns][rounds][Piece::chunks] = {};
};

// In place of a loader of values that are the first channels of the keys.
struct ValuesInKeys {
  static constexpr i32 buffers = 0, copies = 0;
};

}  // namespace pyhip_aot::device::attention
