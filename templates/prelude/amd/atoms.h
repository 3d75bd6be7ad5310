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

template <i32 atom_size>
struct MfmaLayout {
  static_assert(atom_size == 16 || atom_size == 32);
  static constexpr i32 size = atom_size, depth_cells = wave_size / size, lane_cells = 1;
  static constexpr i32 runs = size * size / wave_size / 4;
  using Result = Native<f32, 4 * runs>;

  static PYHIP_DEVICE Place a_place(u32 lane, u32 /*cell*/) { return {lane % size, lane / size}; }
  static PYHIP_DEVICE Place b_place(u32 lane, u32 cell) { return a_place(lane, cell); }
  static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
    return {lane % size, 4 * (lane / size + depth_cells * run)};
  }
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

template <class T, i32 atom_size>
struct MatrixAtom {
  static_assert(atom_size == 16);
  static constexpr i32 size = 16, depth_cells = 2, runs = 2;

#if PYHIP_AOT_MATRIX_LANE_VALUES == 16
  // Both half waves hold whole rows, and their results alternate. Dealing b's rows out in the
  // same way gives each half whole runs.
  static constexpr i32 lane_cells = 2;
  static PYHIP_DEVICE Place a_place(u32 lane, u32 cell) { return {lane % 16, cell}; }
  static PYHIP_DEVICE Place b_place(u32 lane, u32 cell) {
    return {(lane & 8) + lane % 2 * 4 + lane % 8 / 2, cell};
  }
  static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
    return {lane % 16, 8 * run + lane / 16 * 4};
  }
#else
  static constexpr i32 lane_cells = 1;
  static PYHIP_DEVICE Place a_place(u32 lane, u32 /*cell*/) { return {lane % 16, lane / 16}; }
  static PYHIP_DEVICE Place b_place(u32 lane, u32 cell) { return a_place(lane, cell); }
  static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
    return {lane % 16, lane / 16 * 8 + 4 * run};
  }
#endif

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
