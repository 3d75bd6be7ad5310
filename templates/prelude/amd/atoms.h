// The matrix atoms on MFMA and WMMA. prelude/atoms.h says what an atom is.
//
// These instructions give a lane results down one column. Passing b as their first operand turns
// that into a run along one row of c, which is one store.
#pragma once

#include "prelude/prelude.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/instructions.h"
#else
#include "prelude/amd/instructions.h"
#endif

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_CDNA)

// The wave is `groups` sets of `size` lanes. In each, a lane has the row of its number.
PYHIP_HOST_DEVICE constexpr Fragment mfma_operand(i32 size, i32 lane_cells) {
  const i32 groups = wave_size / size;
  return {size, groups * lane_cells, {{{size, groups}, lane_cells}, {{1, size}, groups * size}}};
}

PYHIP_HOST_DEVICE constexpr Fragment mfma_result(i32 size) {
  const i32 groups = wave_size / size, runs = size / groups / 4;
  return {size, size, {{{size, groups}, {4, runs}}, {{1, 4 * size}, {size, 4 * groups * size}}}};
}

template <i32 size, i32 lane_cells = 1>
struct MfmaLayout : AtomFragments<mfma_operand(size, lane_cells), mfma_operand(size, lane_cells),
                                  mfma_result(size)> {
  static_assert(size == 16 || size == 32);
  using Result = Native<f32, size * size / wave_size>;
};

template <class T, i32 size>
struct MatrixAtom : MfmaLayout<size> {
  using Cell = Chunk;
  using Operand = Chunk;
  using typename MfmaLayout<size>::Result;

  static PYHIP_DEVICE Operand prepare(const Vector<Cell, 1>& cells) { return cells[0]; }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
#if PYHIP_AOT_MATRIX_LANE_VALUES == 8
    mfma<T, size>(b, a, c);
#else
    using Half = Vector<u32, 2>;
    mfma<T, size>(Half{{b[0], b[1]}}, Half{{a[0], a[1]}}, c);
    mfma<T, size>(Half{{b[2], b[3]}}, Half{{a[2], a[3]}}, c);
#endif
  }
};

#else

#if PYHIP_AOT_MATRIX_LANE_VALUES == 16
// Both half waves hold whole rows, and their results alternate. Dealing b's rows out in the same
// way gives each half whole runs.
using WmmaFragments = AtomFragments<Fragment(16, 2, {{{16, 2}, 2}, {{1, 0}, 16}}),
                                    Fragment(16, 2, {{{2, 4, 2, 2}, 2}, {{4, 1, 8, 0}, 16}}),
                                    Fragment(16, 16, {{{16, 2}, {4, 2}}, {{1, 64}, {16, 128}}})>;
#else
using WmmaFragments = AtomFragments<Fragment(16, 2, {{{16, 2}, 1}, {{1, 16}, 0}}),
                                    Fragment(16, 2, {{{16, 2}, 1}, {{1, 16}, 0}}),
                                    Fragment(16, 16, {{{16, 2}, 8}, {{1, 128}, 16}})>;
#endif

template <class T, i32 atom_size>
struct MatrixAtom : WmmaFragments {
  static_assert(atom_size == size);
  using Cell = Chunk;
  using Operand = Vector<Chunk, lane_cells>;
  using Result = Native<f32, 4 * runs>;

  static PYHIP_DEVICE Operand prepare(const Operand& cells) { return cells; }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    wmma<T>(b, a, c);
  }
};

#endif

}  // namespace pyhip_aot::device
