// A block's tile of f32 sums, held in the registers of its waves, and the product that adds to it.
#pragma once

#include "prelude/atoms.h"

namespace pyhip_aot::device {

template <class AtomType, i32 rows, i32 columns, i32 waves_m, i32 waves_n>
class Accumulator {
 public:
  using Atom = AtomType;
  static_assert(rows % (waves_m * Atom::size) == 0 && columns % (waves_n * Atom::size) == 0);
  static constexpr i32 atoms_m = rows / waves_m / Atom::size;
  static constexpr i32 atoms_n = columns / waves_n / Atom::size;
  static constexpr i32 lane_runs = atoms_m * atoms_n * Atom::runs;

  // Where the calling lane's cell of an atom lies in a tile of a or b, `depth` atoms along k.
  static PYHIP_DEVICE Place a_place(i32 atom, i32 depth, i32 cell) {
    return moved(Atom::a_place(lane_id(), cell), first_row(atom), depth * Atom::depth_cells);
  }
  static PYHIP_DEVICE Place b_place(i32 atom, i32 depth, i32 cell) {
    return moved(Atom::b_place(lane_id(), cell), first_column(atom), depth * Atom::depth_cells);
  }

  // Adds one atom's depth. a(atom, cell) and b(atom, cell) give the lane's cells.
  template <class CellsA, class CellsB>
  PYHIP_DEVICE void add_product(const CellsA& a, const CellsB& b) {
    typename Atom::Operand a_operands[atoms_m];
    PYHIP_UNROLL
    for (i32 i = 0; i < atoms_m; ++i) a_operands[i] = operand(a, i);
    PYHIP_UNROLL
    for (i32 j = 0; j < atoms_n; ++j) {
      const typename Atom::Operand b_operand = operand(b, j);
      PYHIP_UNROLL
      for (i32 i = 0; i < atoms_m; ++i) Atom::multiply(results_[i][j], a_operands[i], b_operand);
    }
  }

  // Keeps the products so far from sinking below loads that want their registers.
  PYHIP_DEVICE void pin_sums() {
    PYHIP_UNROLL
    for (auto& row : results_) {
      PYHIP_UNROLL
      for (auto& sums : row) pin(sums);
    }
  }

  // Calls visit(place, run) for each of the lane's runs.
  template <class Visit>
  PYHIP_DEVICE void for_each_run(const Visit& visit) const {
    PYHIP_UNROLL
    for (i32 i = 0; i < atoms_m; ++i) {
      PYHIP_UNROLL
      for (i32 j = 0; j < atoms_n; ++j) {
        PYHIP_UNROLL
        for (i32 run = 0; run < Atom::runs; ++run) {
          visit(run_place(i, j, run), run_of(results_[i][j], run));
        }
      }
    }
  }

  // The same in a loop that is not unrolled, for a long visit. Registers have no variable index, so
  // a row of atoms is picked out, and its runs move up one at a time.
  template <class Visit>
  PYHIP_DEVICE void loop_over_runs(const Visit& visit) const {
    constexpr i32 row_runs = atoms_n * Atom::runs;
    PYHIP_NO_UNROLL
    for (i32 i = 0; i < atoms_m; ++i) {
      Run row[row_runs] = {};
      PYHIP_UNROLL
      for (i32 other = 0; other < atoms_m; ++other) {
        if (other != i) continue;
        PYHIP_UNROLL
        for (i32 r = 0; r < row_runs; ++r) {
          row[r] = run_of(results_[other][r / Atom::runs], r % Atom::runs);
          PYHIP_UNROLL
          for (f32& sum : row[r].items) pin(sum);
        }
      }
      PYHIP_NO_UNROLL
      for (i32 r = 0; r < row_runs; ++r) {
        visit(run_place(i, r / Atom::runs, r % Atom::runs), row[0]);
        PYHIP_UNROLL
        for (i32 next = 1; next < row_runs; ++next) row[next - 1] = row[next];
      }
    }
  }

  // Sets each run to combine(place, run, the other's run there), in for_each_run's order.
  template <class Combine>
  PYHIP_DEVICE void update_runs(const Accumulator& other, const Combine& combine) {
    PYHIP_UNROLL
    for (i32 i = 0; i < atoms_m; ++i) {
      PYHIP_UNROLL
      for (i32 r = 0; r < atoms_n * Atom::runs; ++r) {
        const i32 j = r / Atom::runs, run = r % Atom::runs;
        const Run next = combine(run_place(i, j, run), run_of(results_[i][j], run),
                                 run_of(other.results_[i][j], run));
        PYHIP_UNROLL
        for (i32 e = 0; e < Run::size; ++e) results_[i][j][Run::size * run + e] = next[e];
      }
    }
  }

  // The same, a sum at a time.
  template <class Combine>
  PYHIP_DEVICE void update(const Accumulator& other, const Combine& combine) {
    update_runs(other, [&](Place place, Run sums, const Run& others) {
      PYHIP_UNROLL
      for (i32 e = 0; e < Run::size; ++e) sums[e] = combine(moved(place, 0, e), sums[e], others[e]);
      return sums;
    });
  }

 private:
  static PYHIP_DEVICE Run run_of(const typename Atom::Result& sums, i32 run) {
    return {{sums[4 * run], sums[4 * run + 1], sums[4 * run + 2], sums[4 * run + 3]}};
  }
  static PYHIP_DEVICE Place run_place(i32 i, i32 j, i32 run) {
    return moved(Atom::run_place(lane_id(), run), first_row(i), first_column(j));
  }
  static PYHIP_DEVICE u32 wave() { return static_cast<u32>(thread_id()) / wave_size; }
  static PYHIP_DEVICE u32 first_row(i32 atom) {
    return (wave() / waves_n * atoms_m + atom) * Atom::size;
  }
  static PYHIP_DEVICE u32 first_column(i32 atom) {
    return (wave() % waves_n * atoms_n + atom) * Atom::size;
  }
  static PYHIP_DEVICE Place moved(Place place, u32 down, u32 right) {
    return {place.row + down, place.column + right};
  }

  template <class Cells>
  static PYHIP_DEVICE typename Atom::Operand operand(const Cells& source, i32 atom) {
    Vector<typename Atom::Cell, Atom::lane_cells> cells{};
    PYHIP_UNROLL
    for (i32 cell = 0; cell < Atom::lane_cells; ++cell) cells[cell] = source(atom, cell);
    return Atom::prepare(cells);
  }

  typename Atom::Result results_[atoms_m][atoms_n] = {};
};

// sums += a * b^T, for tiles in shared memory.
template <class Sums, class TileA, class TileB>
PYHIP_DEVICE void mma(Sums& sums, const TileA& a, const TileB& b) {
  static_assert(TileA::columns == TileB::columns && TileA::columns % Sums::Atom::depth_cells == 0);
  constexpr i32 depths = TileA::columns / Sums::Atom::depth_cells;
  PYHIP_UNROLL_BY_8
  for (i32 depth = 0; depth < depths; ++depth) {
    sums.add_product([&](i32 atom, i32 cell) { return a.read(Sums::a_place(atom, depth, cell)); },
                     [&](i32 atom, i32 cell) { return b.read(Sums::b_place(atom, depth, cell)); });
  }
}

}  // namespace pyhip_aot::device
