// A block's tile of f32 sums, in the registers of its waves. Loading a wave's operands and
// multiplying them are separate calls, whose order a schedule chooses. Along k, a tile is cut into
// slices, each one atom deep.
#pragma once

#include "prelude/atoms.h"

namespace pyhip_aot::device {

template <class AtomType, i32 rows, i32 columns, i32 waves_m, i32 waves_n>
class Accumulator {
 public:
  using Atom = AtomType;
  using Operand = typename Atom::Operand;
  static_assert(rows % (waves_m * Atom::size) == 0 && columns % (waves_n * Atom::size) == 0);
  static constexpr i32 atoms_m = rows / waves_m / Atom::size;
  static constexpr i32 atoms_n = columns / waves_n / Atom::size;
  static constexpr i32 lane_runs = atoms_m * atoms_n * Atom::runs;

  // Where the calling lane's cell of an atom lies in a tile of a or b, in one slice.
  static PYHIP_DEVICE Place a_place(i32 atom, i32 slice, i32 cell) {
    return moved(Atom::a_place(lane_id(), cell), first_row(atom), slice * Atom::depth_cells);
  }
  static PYHIP_DEVICE Place b_place(i32 atom, i32 slice, i32 cell) {
    return moved(Atom::b_place(lane_id(), cell), first_column(atom), slice * Atom::depth_cells);
  }

  // Where one of its runs of an atom's sums starts. They all lie in one row.
  static PYHIP_DEVICE Place run_place(i32 i, i32 j, i32 run) {
    return moved(Atom::run_place(lane_id(), run), first_row(i), first_column(j));
  }

  // From the lane's cells of one atom, cell_at(0) and so on, wherever they come from.
  template <class CellAt>
  static PYHIP_DEVICE Operand operand(const CellAt& cell_at) {
    Vector<typename Atom::Cell, Atom::lane_cells> cells{};
    PYHIP_UNROLL
    for (i32 cell = 0; cell < Atom::lane_cells; ++cell) cells[cell] = cell_at(cell);
    return Atom::prepare(cells);
  }

  template <class Tile>
  static PYHIP_DEVICE constexpr i32 slices_of() {
    static_assert(Tile::columns % Atom::depth_cells == 0, "block_k is not whole atoms deep");
    return Tile::columns / Atom::depth_cells;
  }

  // The operand for the wave's i-th row of atoms, or its j-th column, from a tile in shared memory.
  template <class Tile>
  static PYHIP_DEVICE Operand load_a(const Tile& a, i32 i, i32 slice) {
    return operand([&](i32 cell) { return a.read(a_place(i, slice, cell)); });
  }
  template <class Tile>
  static PYHIP_DEVICE Operand load_b(const Tile& b, i32 j, i32 slice) {
    return operand([&](i32 cell) { return b.read(b_place(j, slice, cell)); });
  }

  PYHIP_DEVICE void multiply(i32 i, i32 j, const Operand& a, const Operand& b) {
    Atom::multiply(results_[i][j], a, b);
  }

  // A whole slice. It asks a(i) and b(j) once for each operand, those of b as late as it can.
  template <class OperandOfA, class OperandOfB>
  PYHIP_DEVICE void multiply(const OperandOfA& a, const OperandOfB& b) {
    Operand a_operands[atoms_m];
    PYHIP_UNROLL
    for (i32 i = 0; i < atoms_m; ++i) a_operands[i] = a(i);
    PYHIP_UNROLL
    for (i32 j = 0; j < atoms_n; ++j) {
      const Operand b_operand = b(j);
      PYHIP_UNROLL
      for (i32 i = 0; i < atoms_m; ++i) multiply(i, j, a_operands[i], b_operand);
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

  PYHIP_DEVICE void pin_sums(i32 i, i32 j) { pin(results_[i][j]); }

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
  static PYHIP_DEVICE u32 wave() {
    return waves_m * waves_n == 1 ? 0 : static_cast<u32>(thread_id()) / wave_size;
  }
  static PYHIP_DEVICE u32 first_row(i32 atom) {
    return (wave() / waves_n * atoms_m + atom) * Atom::size;
  }
  static PYHIP_DEVICE u32 first_column(i32 atom) {
    return (wave() % waves_n * atoms_n + atom) * Atom::size;
  }
  static PYHIP_DEVICE Place moved(Place place, u32 down, u32 right) {
    return {place.row + down, place.column + right};
  }

  typename Atom::Result results_[atoms_m][atoms_n] = {};
};

// Calls add_slices(into), which adds the product of these tiles to `into`, and sees that it reaches
// `sums`. Tiles whose product must first be scaled overload this.
template <class Sums, class TileA, class TileB, class AddSlices>
PYHIP_DEVICE void add_step(Sums& sums, const TileA& /*a*/, const TileB& /*b*/,
                           const AddSlices& add_slices) {
  add_slices(sums);
}

// sums += a * b^T, for tiles in shared memory, loading each operand just before its first use.
template <class Sums, class TileA, class TileB>
PYHIP_DEVICE void mma(Sums& sums, const TileA& a, const TileB& b) {
  static_assert(TileA::columns == TileB::columns);
  add_step(sums, a, b, [&](Sums& into) PYHIP_INLINE {
    constexpr i32 slices = Sums::template slices_of<TileA>();
    PYHIP_UNROLL_BY(8)
    for (i32 slice = 0; slice < slices; ++slice) {
      into.multiply([&](i32 i) PYHIP_INLINE { return Sums::load_a(a, i, slice); },
                    [&](i32 j) PYHIP_INLINE { return Sums::load_b(b, j, slice); });
    }
  });
}

}  // namespace pyhip_aot::device
