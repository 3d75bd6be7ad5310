// What a wave holds in registers: its queries, their scores for one tile of keys, and their sums of
// values. `waves_m` waves share out the rows, and `waves_d` the channels of each.
#pragma once

#include "common/attention/panel_tile.h"
#include "common/attention/queries.h"
#include "prelude/chain.h"

namespace pyhip_aot::device::attention {

template <class Config>
struct WaveLayout {
  using T = Element<Config::dtype>;
  using Atom = MatrixAtom<T, 16>;
  using Tile = PanelTile<Config::block_n>;
  static_assert(Config::threads == Config::waves_m * Config::waves_d * wave_size);
  static_assert(Config::block_m % (16 * Config::waves_m) == 0 && Config::block_n % 32 == 0);

  static constexpr i32 atoms_m = Config::block_m / Config::waves_m / 16;
  static constexpr i32 rows = atoms_m * Chain::lane_rows;  // of one lane
  static constexpr i32 depth = 8 * Atom::depth_cells;      // values along k in one product
  static constexpr i32 key_steps = Config::block_n / depth;

  static PYHIP_DEVICE u32 wave() { return static_cast<u32>(thread_id()) / wave_size; }
  // The compiler knows that this is the same in every lane, as a branch around a product must be.
  static PYHIP_DEVICE u32 wave_d() { return static_cast<u32>(wave_id()) % Config::waves_d; }
  static PYHIP_DEVICE u32 first_row(i32 atom) {
    return (wave() / Config::waves_d * atoms_m + atom) * 16;
  }

  static PYHIP_DEVICE constexpr i32 lane_row(i32 atom, i32 run) {
    return atom * Chain::lane_rows + Chain::row_of(run);
  }
  static PYHIP_DEVICE u32 block_row(i32 atom, i32 run) {
    return first_row(atom) + Atom::run_place(lane_id(), run).row;
  }

  static PYHIP_DEVICE u32 block_row_of(i32 row) {
    u32 found = 0;
    for_each_run([&](i32 atom, i32 run) {
      if (lane_row(atom, run) == row) found = block_row(atom, run);
    });
    return found;
  }

  // A wave of 32 has no registers to spare for operands that the compiler would read early.
  static PYHIP_DEVICE void limit_reads_ahead() {
    if constexpr (wave_size == 32) keep_order();
  }

  // Nor for those of a sum that it would put off. Only the widest heads are that short of them.
  static PYHIP_DEVICE void finish_here(typename Atom::Result& sums, i32 first, i32 count) {
    if constexpr (wave_size == 32 && Config::waves_d == 8) {
      PYHIP_UNROLL
      for (i32 i = first; i < first + count; ++i) {
        f32 sum = sums[i];
        pin(sum);
        sums[i] = sum;
      }
      keep_order();
    }
  }

  // Calls visit(atom, run) for each run of a column of results.
  template <class Visit>
  static PYHIP_DEVICE void for_each_run(const Visit& visit) {
    PYHIP_UNROLL
    for (i32 atom = 0; atom < atoms_m; ++atom) {
      PYHIP_UNROLL
      for (i32 run = 0; run < Atom::runs; ++run) visit(atom, run);
    }
  }
};

// Rounds two weights. A NaN may be lost, since the row's sum keeps it; that saves most of the work
// where there is no instruction for bf16.
template <class T>
PYHIP_DEVICE u32 pack_weights(f32 low, f32 high) {
#if !defined(PYHIP_AOT_HAS_BF16_CONVERSION)
  if constexpr (is_same<T, bf16>) {
    const auto rounded = [](u32 bits) { return bits + 0x7FFF + (bits >> 16 & 1); };
    return interleaved(rounded(bit_cast<u32>(low)), rounded(bit_cast<u32>(high)), 1);
  }
#endif
  return pack_pair<T>(low, high);
}

template <class Config>
struct Scores : WaveLayout<Config> {
  using Layout = WaveLayout<Config>;
  using Layout::atoms_m;
  using typename Layout::Atom;
  static constexpr i32 atoms_n = Config::block_n / 16;
  static constexpr i32 wave_chunks = atoms_m * atoms_n * Atom::runs * wave_size;
  static constexpr i32 shared_chunks =
      Config::waves_d == 1 ? 0 : Config::waves_m * Config::waves_d * wave_chunks;

  typename Atom::Result results[atoms_m][atoms_n] = {};

  // The key of a result's column. Keys are dealt out so that chained results have them in order.
  static PYHIP_DEVICE u32 key_of(i32 atom_n, u32 column) {
    return atom_n / Chain::links * Layout::depth + Chain::position(atom_n % Chain::links, column);
  }

  // The first of the lane's keys in a tile.
  static PYHIP_DEVICE i32 lane_key() { return key_of(0, Atom::run_place(lane_id(), 0).column); }

  // Sets each score to change(score, the lane's row, the key counted from lane_key()).
  template <class Change>
  PYHIP_DEVICE void update(const Change& change) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      const u32 column = Atom::run_place(0, run).column;
      PYHIP_UNROLL
      for (i32 n = 0; n < atoms_n; ++n) {
        PYHIP_UNROLL
        for (i32 i = 0; i < Run::size; ++i) {
          results[atom][n][4 * run + i] =
              change(results[atom][n][4 * run + i], Layout::lane_row(atom, run),
                     static_cast<i32>(key_of(n, column + i)));
        }
      }
    });
  }

  // Waves that share rows add their scores: each offers its own, and after a barrier takes all.
  PYHIP_DEVICE void offer(Chunk* shared) const {
    if constexpr (Config::waves_d > 1) {
      for_each_slot(
          shared + Layout::wave() * wave_chunks, [&](i32 atom, i32 n, i32 run, Chunk* slot) {
            const auto& own = results[atom][n];
            store_shared(slot,
                         Run{{own[4 * run], own[4 * run + 1], own[4 * run + 2], own[4 * run + 3]}});
          });
    }
  }

  PYHIP_DEVICE void take_all(Chunk* shared) {
    if constexpr (Config::waves_d > 1) {
      Chunk* first = shared + Layout::wave() / Config::waves_d * Config::waves_d * wave_chunks;
      for_each_slot(first, [&](i32 atom, i32 n, i32 run, Chunk* slot) {
        PYHIP_UNROLL
        for (i32 wave = 0; wave < Config::waves_d; ++wave) {
          const auto part = load_shared<Run>(slot + wave * wave_chunks);
          PYHIP_UNROLL
          for (i32 i = 0; i < Run::size; ++i) {
            results[atom][n][4 * run + i] =
                wave == 0 ? part[i] : results[atom][n][4 * run + i] + part[i];
          }
        }
        Layout::finish_here(results[atom][n], 4 * run, Run::size);
      });
    }
  }

  PYHIP_DEVICE typename Atom::Operand operand(i32 atom, i32 key_step) const {
    using T = typename Layout::T;
    PackedRun runs[Chain::links][Atom::runs];
    PYHIP_UNROLL
    for (i32 link = 0; link < Chain::links; ++link) {
      const auto& weights = results[atom][key_step * Chain::links + link];
      PYHIP_UNROLL
      for (i32 i = 0; i < 2 * Atom::runs; ++i) {
        runs[link][i / 2][i % 2] = pack_weights<T>(weights[2 * i], weights[2 * i + 1]);
      }
    }
    return Chain::operand(runs);
  }

 private:
  template <class Visit>
  static PYHIP_DEVICE void for_each_slot(Chunk* first, const Visit& visit) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      PYHIP_UNROLL
      for (i32 n = 0; n < atoms_n; ++n) {
        visit(atom, n, run,
              first + ((atom * Atom::runs + run) * atoms_n + n) * wave_size + lane_id());
      }
    });
  }
};

template <class Config, class Key, class Factor>
class QueryTile : WaveLayout<Config> {
  using Layout = WaveLayout<Config>;
  using Layout::atoms_m;
  using Atom = MatrixAtom<Factor, 16>;
  using Cells = Vector<Chunk, Atom::lane_cells>;
  static constexpr i32 depth = chunk_values<Key> * Atom::depth_cells;
  static constexpr i32 steps = cdiv(Config::block_d / depth, Config::waves_d);
  static constexpr i32 parts = values_in<Factor, Key>;  // that a cell of keys widens to

 public:
  template <class Stored>
  PYHIP_DEVICE explicit QueryTile(const Queries<Stored>& queries)
      : channels_(channels_multiplied<Config>(queries.channels, Config::block_d)) {
    constexpr u32 chunk_cells = chunk_values<Stored> / chunk_values<Factor>;
    with_chunk_loads(queries.is_aligned, [&](const auto& load) {
      PYHIP_UNROLL
      for (i32 i = 0; i < atoms_m * Atom::lane_cells; ++i) {
        const i32 atom = i / Atom::lane_cells;
        const Place place = Atom::a_place(lane_id(), i % Atom::lane_cells);
        const Stored* row = queries.q.at(queries.rows[Layout::first_row(atom) + place.row]);
        PYHIP_UNROLL
        for (i32 part = 0; part < steps * parts; ++part) {
          const u32 first = has_step(part / parts) ? first_cell(part / parts) : 0;
          const u32 cell = (first + place.column) * parts + part % parts;
          const auto at = [&](u32 column) { return row + column * chunk_values<Stored>; };
          Chunk& own = cells_[part][atom][i % Atom::lane_cells];
          if constexpr (Config::pads != 0) {
            const Chunk raw =
                load_within_row<Stored>(load, at, cell / chunk_cells, queries.channels);
            const bool is_real = cell * chunk_values<Factor> < static_cast<u32>(queries.channels);
            own = widened<Factor, Stored>(raw, cell % chunk_cells);
            PYHIP_UNROLL
            for (u32& word : own.items) word = is_real ? word : 0;
          } else {
            own = widened<Factor, Stored>(load(at(cell / chunk_cells)), cell % chunk_cells);
          }
        }
      }
    });
  }

  // Over this wave's channels.
  PYHIP_DEVICE Scores<Config> times(const typename Layout::Tile& keys) const {
    Scores<Config> scores;
    PYHIP_UNROLL
    for (i32 step = 0; step < steps; ++step) {
      if (!has_step(step)) continue;
      PYHIP_UNROLL
      for (i32 n = 0; n < Scores<Config>::atoms_n; ++n) {
        Cells key_cells[parts] = {};
        PYHIP_UNROLL
        for (i32 cell = 0; cell < Atom::lane_cells; ++cell) {
          const Chunk read = cell_of(keys, step, n, cell);
          PYHIP_UNROLL
          for (i32 i = 0; i < parts; ++i) key_cells[i][cell] = widened<Factor, Key>(read, i);
        }
        multiply(scores, step, n, key_cells);
      }
      Layout::limit_reads_ahead();
    }
    return scores;
  }

  // Of the n-th atom of keys, in one step along the channels.
  PYHIP_DEVICE Chunk cell_of(const typename Layout::Tile& keys, i32 step, i32 n,
                             i32 cell = 0) const {
    const Place place = Atom::b_place(lane_id(), cell);
    return load_shared<Chunk>(
        keys.at({Scores<Config>::key_of(0, place.row), first_cell(0) + place.column},
                {Scores<Config>::key_of(n, 0), first_cell(step) - first_cell(0)}));
  }

  PYHIP_DEVICE void multiply(Scores<Config>& scores, i32 step, i32 n,
                             const Cells (&keys)[parts]) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < parts * atoms_m; ++i) {
      Atom::multiply(scores.results[i % atoms_m][n],
                     Atom::prepare(cells_[step * parts + i / atoms_m][i % atoms_m]),
                     Atom::prepare(keys[i / atoms_m]));
    }
  }

 private:
  PYHIP_DEVICE u32 first_cell(i32 step) const {
    return (step * Config::waves_d + wave_d_) * Atom::depth_cells;
  }
  PYHIP_DEVICE bool has_step(i32 step) const {
    return (step + 1) * Config::waves_d * depth <= channels_ ||
           static_cast<i32>(first_cell(step)) * chunk_values<Key> < channels_;
  }

  Cells cells_[steps * parts][atoms_m] = {};
  i32 channels_;
  u32 wave_d_ = Layout::wave_d();
};

// Reading a quad down the keys gives cells for four products, so column n of a panel's result i is
// its channel 4n + i, and a lane's four runs are 16 consecutive channels. FP8 doubles these
// numbers.
template <class Config, class Value>
class ValueSums : WaveLayout<Config> {
  using Layout = WaveLayout<Config>;
  using Layout::atoms_m;
  using typename Layout::Atom;
  static constexpr i32 quad_values = sizeof(Quad) / sizeof(Value);
  static constexpr i32 panel_values = panel_cells * chunk_values<Value>;
  static constexpr i32 panels = cdiv(Config::block_dv / panel_values, Config::waves_d);

 public:
  using Channels = Vector<f32, quad_values * Run::size>;

  PYHIP_DEVICE explicit ValueSums(i32 channels)
      : channels_(channels_multiplied<Config>(channels, Config::block_dv)) {}

  PYHIP_DEVICE void add(const Scores<Config>& weights, const typename Layout::Tile& values) {
    PYHIP_UNROLL
    for (i32 step = 0; step < Layout::key_steps; ++step) {
      typename Atom::Operand rows[atoms_m];
      PYHIP_UNROLL
      for (i32 atom = 0; atom < atoms_m; ++atom) rows[atom] = weights.operand(atom, step);
      PYHIP_UNROLL
      for (i32 panel = 0; panel < panels; ++panel) {
        if (has_panel(panel)) add_panel(rows, values, step, panel);
        Layout::limit_reads_ahead();
      }
    }
  }

  // For a panel's i-th result.
  PYHIP_DEVICE void multiply(const typename Atom::Operand (&rows)[atoms_m], i32 panel, i32 i,
                             const Vector<Chunk, Atom::lane_cells>& cells) {
    PYHIP_UNROLL
    for (i32 atom = 0; atom < atoms_m; ++atom) {
      Atom::multiply(sums_[atom][panel][i], rows[atom], Atom::prepare(cells));
      Layout::finish_here(sums_[atom][panel][i], 0, 1);
    }
  }

  // By a factor for each of the lane's rows.
  PYHIP_DEVICE void scale(const f32 (&factors)[Layout::rows]) {
    Layout::for_each_run([&](i32 atom, i32 run) {
      PYHIP_UNROLL
      for (i32 i = 0; i < panels * Channels::size; ++i) {
        sums_[atom][i / Channels::size][i / 4 % quad_values][4 * run + i % 4] *=
            factors[Layout::lane_row(atom, run)];
      }
    });
  }

  // Calls visit(first channel, Channels) for the lane's part of one row.
  template <class Visit>
  PYHIP_DEVICE void for_each_stretch(i32 atom, i32 run, const Visit& visit) const {
    PYHIP_UNROLL
    for (i32 panel = 0; panel < panels; ++panel) {
      if (!has_panel(panel)) continue;
      Channels stretch{};
      PYHIP_UNROLL
      for (i32 i = 0; i < Channels::size; ++i)
        stretch[i] = sums_[atom][panel][i % quad_values][4 * run + i / quad_values];
      visit(first_channel(panel) + quad_values * Atom::run_place(lane_id(), run).column, stretch);
    }
  }

 private:
  PYHIP_DEVICE u32 first_channel(i32 panel) const {
    return (panel * Config::waves_d + wave_d_) * panel_values;
  }
  PYHIP_DEVICE bool has_panel(i32 panel) const {
    return (panel + 1) * Config::waves_d * panel_values <= channels_ ||
           static_cast<i32>(first_channel(panel)) < channels_;
  }

  PYHIP_DEVICE void add_panel(const typename Atom::Operand (&rows)[atoms_m],
                              const typename Layout::Tile& values, i32 step, i32 panel) {
    Vector<Chunk, Atom::lane_cells> cells[quad_values] = {};
    PYHIP_UNROLL
    for (i32 cell = 0; cell < Atom::lane_cells; ++cell) {
      const Place place = Atom::b_place(lane_id(), cell);
      const auto read = values.template read_down<typename Layout::T, Value>(
          {8 * place.column, first_channel(0) / quad_values + place.row},
          {static_cast<u32>(step * Layout::depth),
           (first_channel(panel) - first_channel(0)) / chunk_values<Value>});
      PYHIP_UNROLL
      for (i32 i = 0; i < quad_values; ++i) cells[i][cell] = read[i];
    }
    PYHIP_UNROLL
    for (i32 i = 0; i < quad_values; ++i) multiply(rows, panel, i, cells[i]);
  }

  typename Atom::Result sums_[atoms_m][panels][quad_values] = {};
  i32 channels_;
  u32 wave_d_ = Layout::wave_d();
};

}  // namespace pyhip_aot::device::attention
