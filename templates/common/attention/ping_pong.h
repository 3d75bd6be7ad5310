// Flash attention for eight waves on MFMA, with heads of 128. The second four run one barrier
// behind the first, so that one wave of a SIMD multiplies and loads while the other weighs its
// scores.
#pragma once

#include "common/attention/copy_loader.h"
#include "common/attention/store.h"

namespace pyhip_aot::device::attention {

// A thread's part of a tile: one chunk of two neighbouring keys. A wave has 16 keys of one panel,
// so that one look-up serves it. Keys outside the range give zeros.
template <class Config, class Source>
class PairLoader {
  using Tile = PanelTile<Config::block_n>;
  static constexpr i32 wave_keys = 16;

 public:
  PYHIP_DEVICE PairLoader(const KeyRows<Source>& rows, i32 tile_key)
      : rows_(rows), key_(tile_key + wave_id() / 2 * wave_keys) {
    PYHIP_UNROLL
    for (u32 i = 0; i < 2; ++i)
      offsets_[i] = rows.source.reach(0, 0, 2 * pair() + i).offset + column() * chunk_bytes;
  }

  // For the next fetch().
  PYHIP_DEVICE i32 find() const { return rows_.source.find_for_wave(rows_.range.nearest(key_)); }

  PYHIP_DEVICE void fetch(i32 found) {
    const Reach first = rows_.source.reach(found, key_, 0);
    const KeyRange wanted = rows_.range.from(key_);
    PYHIP_UNROLL
    for (u32 i = 0; i < 2; ++i) {
      const bool is_wanted =
          2 * pair() + i - wanted.first < static_cast<u32>(wanted.end - wanted.first);
      fetched_[i] =
          load_if<Chunk>(is_wanted, static_cast<const u8*>(first.base) + first.offset, offsets_[i]);
    }
    key_ += Config::block_n;
  }

  PYHIP_DEVICE void store(const Tile& tile) const {
    PYHIP_UNROLL
    for (u32 i = 0; i < 2; ++i) store_shared(tile.at({own_key(), column()}, {i, 0}), fetched_[i]);
  }

  // With a row for each of a panel's channels, in the order in which ValueSums has them. The values
  // are then read just as keys are.
  PYHIP_DEVICE void store_turned(const Tile& tile) const {
    const Place own{Scores<Config>::key_of(0, column() % panel_cells * 2),
                    column() / panel_cells * panel_cells + own_key() / 8};
    PYHIP_UNROLL
    for (u32 i = 0; i < 8; ++i) {
      Chunk& cell = *tile.at(own, {Scores<Config>::key_of(i % 4, i / 4), 0});
      store_shared(&cell[pair() % 4], interleaved(fetched_[0][i / 2], fetched_[1][i / 2], i % 2));
    }
  }

 private:
  static PYHIP_DEVICE u32 wave() { return WaveLayout<Config>::wave(); }
  static PYHIP_DEVICE u32 pair() { return static_cast<u32>(lane_id()) / panel_cells; }
  static PYHIP_DEVICE u32 own_key() { return wave() / 2 * wave_keys + 2 * pair(); }
  static PYHIP_DEVICE u32 column() {
    return wave() % 2 * panel_cells + static_cast<u32>(lane_id()) % panel_cells;
  }

  KeyRows<Source> rows_;
  i32 key_;
  u32 offsets_[2] = {};  // from the wave's first key
  Chunk fetched_[2] = {};
};

template <class Config, class Source>
class PingPongFlash {
  using Layout = WaveLayout<Config>;
  using T = typename Layout::T;
  using Tile = typename Layout::Tile;
  using Weights = typename Layout::Atom::Operand[Layout::key_steps][Layout::atoms_m];
  using OwnQueries = QueryTile<Config, T, T>;
  using Cells = Vector<Chunk, 4>;
  static constexpr i32 tile_rounds = 4, block_n = Config::block_n;
  static_assert(Config::block_d == 128 && Config::block_dv == 128 && block_n == 64 &&
                Config::waves_m == 8 && Config::pads == 0);

  // A tile of keys, and the values of the tile before.
  struct Stage {
    Chunk keys[2 * Tile::panel_chunks];
    Chunk values[2 * Tile::panel_chunks];
  };

 public:
  using Shared = Vector<Stage, 2>;

  // As Flash::run().
  template <class Mask, class FindRows, class FindResults>
  static PYHIP_DEVICE void run(Shared& shared, const Queries<T>& queries,
                               const KeyRows<Source>& keys, const KeyRows<Source>& values,
                               KeyRange range, const Mask& mask, i32 channels,
                               const FindRows& find_rows, const FindResults& find_results) {
    OnlineSoftmax<Config, Mask> softmax(queries, mask);
    ValueSums<Config, T> sums(channels);
    if (range.first < range.end) {
      const bool is_behind = wave_id() >= 4;
      const OwnQueries own(queries);
      Refiller refiller(keys, values, range.origin(block_n));
      PYHIP_UNROLL
      for (i32 part = 0; part < Refiller::parts; ++part) refiller.refill(shared[0], part);
      refiller.find();
      meet();
      if (is_behind) meet();

      Weights weights = {};
      Cells first = read(own, shared[0], 0);
      u32 stage = 0;
      PYHIP_NO_UNROLL
      for (i32 key = range.origin(block_n); key < range.end; key += block_n, stage ^= 1) {
        Scores<Config> scores;
        multiply<true>(shared[stage], first, weights, sums, own, scores,
                       [&](i32 part) { refiller.refill(shared[stage ^ 1], part); });
        refiller.find();
        softmax.weigh_quickly(scores, key, sums, find_rows,
                              [&](const Scores<Config>& made) { round(made, weights); });
        // The first four waves stored these keys' values, so they are there a barrier early.
        first = read(own, shared[stage ^ 1], 0);
        meet();
      }
      Scores<Config> none;
      multiply<false>(shared[stage], first, weights, sums, own, none, [](i32 /*part*/) {});
      if (!is_behind) meet();
    }
    store_rows(softmax, sums, find_rows().rows, find_results());
  }

 private:
  class Refiller {
   public:
    static constexpr i32 parts = 4;

    PYHIP_DEVICE Refiller(const KeyRows<Source>& keys, const KeyRows<Source>& values, i32 key)
        : keys_(keys, key), values_(values, key - block_n), for_keys_(keys_.find()) {
      keys_.fetch(for_keys_);
      values_.fetch(0);  // which lie before the range
      find();
    }

    // Follows each refill. It is apart, since a look-up makes the next read of LDS wait for all.
    PYHIP_DEVICE void find() {
      for_values_ = for_keys_;
      for_keys_ = keys_.find();
    }

    PYHIP_DEVICE void refill(Stage& stage, i32 part) {
      if (part == 0) keys_.store(Tile(stage.keys));
      if (part == 1) keys_.fetch(for_keys_);
      if (part == 2) values_.store_turned(Tile(stage.values));
      if (part == 3) values_.fetch(for_values_);
    }

   private:
    PairLoader<Config, Source> keys_;
    PairLoader<Config, Source> values_;
    i32 for_keys_;
    i32 for_values_ = 0;
  };

  static PYHIP_DEVICE void meet() {
    keep_order();
    barrier();
    keep_order();
  }

  static PYHIP_DEVICE void round(const Scores<Config>& made, Weights& weights) {
    PYHIP_UNROLL
    for (i32 i = 0; i < Layout::key_steps * Layout::atoms_m; ++i) {
      Chunk& operand = weights[i / Layout::atoms_m][i % Layout::atoms_m];
      operand = made.operand(i % Layout::atoms_m, i / Layout::atoms_m);
      PYHIP_UNROLL
      for (u32& word : operand.items) pin(word);
    }
  }

  static PYHIP_DEVICE Cells read(const OwnQueries& queries, Stage& stage, i32 round) {
    const Tile tile(round < tile_rounds ? stage.values : stage.keys);
    Cells cells{};
    PYHIP_UNROLL
    for (i32 i = 0; i < Cells::size; ++i) cells[i] = queries.cell_of(tile, round % tile_rounds, i);
    return cells;
  }

  // The last tile's weights times its values, and then the queries times this one's keys. A round
  // multiplies four cells, reads the next four, and calls meanwhile(). It ends with the barrier
  // that hands the matrix pipe on.
  template <bool has_keys, class Meanwhile>
  static PYHIP_DEVICE void multiply(Stage& stage, Cells next, const Weights& weights,
                                    ValueSums<Config, T>& sums, const OwnQueries& queries,
                                    Scores<Config>& scores, const Meanwhile& meanwhile) {
    constexpr i32 rounds = has_keys ? 2 * tile_rounds : tile_rounds;
    constexpr i32 products = 4 * Layout::atoms_m * 8 / PYHIP_AOT_MATRIX_LANE_VALUES;
    set_priority<1>();
    PYHIP_UNROLL
    for (i32 round = 0; round < rounds; ++round) {
      const Cells cells = next;
      if (round + 1 < rounds) next = read(queries, stage, round + 1);
      meanwhile(round - 1);
      PYHIP_UNROLL
      for (i32 i = 0; i < Cells::size; ++i) {
        if (round + 1 == rounds && i == 2) {
          set_priority<2>();
          meet();
        }
        if (round < tile_rounds) {
          sums.multiply(weights[round % 2], round / 2, i, {{cells[i]}});
        } else {
          queries.multiply(scores, round - tile_rounds, i, {{{cells[i]}}});
        }
      }
      if (round + 1 < rounds) interleave<products, 4, 3>();
      keep_order();
    }
    set_priority<0>();
  }
};

}  // namespace pyhip_aot::device::attention
