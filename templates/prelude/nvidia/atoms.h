// The matrix atom on mma.sync. prelude/atoms.h says what an atom is.
#pragma once

#include "prelude/lanes.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/instructions.h"
#else
#include "prelude/nvidia/instructions.h"
#endif

namespace pyhip_aot::device {

// Four m16n8k16 instructions. Columns are dealt to them so that a lane ends with whole runs.
template <class T, i32 atom_size>
struct MatrixAtom : AtomFragments<Fragment(16, 4, {{{4, 8}, 2}, {{16, 1}, 8}}),
                                  Fragment(16, 4, {{{4, 2, 4}, 2}, {{16, 1, 4}, 2}}),
                                  Fragment(16, 16, {{{4, 8}, {4, 2}}, {{64, 1}, {16, 8}}})> {
  static_assert(atom_size == size);
  using Cell = Chunk;
  using Operand = Vector<Chunk, lane_cells>;
  using Result = Vector<f32, 4 * runs>;

  static PYHIP_DEVICE Operand prepare(const Operand& cells) { return cells; }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    PYHIP_UNROLL
    for (i32 word = 0; word < 4; word += 2) {
      PYHIP_UNROLL
      for (i32 half = 0; half < 2; ++half) {
        m16n8k16<T>(c[2 * half], c[2 * half + 1], c[2 * half + 4], c[2 * half + 5],
                    {{a[0][word], a[1][word], a[0][word + 1], a[1][word + 1]}}, b[half][word],
                    b[half][word + 1]);
      }
    }
  }
};

// Gives each instruction 16 neighbours of k, in their order, so that its sums are those of wgmma.
template <class T, i32 atom_size>
struct AtomInOrder : MatrixAtom<T, atom_size> {
  using typename MatrixAtom<T, atom_size>::Operand;

  // A row's four lanes transpose their four words.
  static PYHIP_DEVICE Operand prepare(Operand cells) {
    PYHIP_UNROLL
    for (Chunk& cell : cells.items) {
      trade<1>(cell[0], cell[1]);
      trade<1>(cell[2], cell[3]);
      trade<2>(cell[0], cell[2]);
      trade<2>(cell[1], cell[3]);
    }
    return cells;
  }
};

}  // namespace pyhip_aot::device
