// The matrix atom on mma.sync. prelude/atoms.h says what an atom is.
#pragma once

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/instructions.h"
#else
#include "prelude/nvidia/instructions.h"
#endif

namespace pyhip_aot::device {

// Four m16n8k16 instructions. Columns are dealt to them so that a lane ends with whole runs.
template <class T, i32 atom_size>
struct MatrixAtom {
  static_assert(atom_size == 16);
  static constexpr i32 size = 16, depth_cells = 4, lane_cells = 2, runs = 2;
  using Cell = Chunk;
  using Operand = Vector<Chunk, lane_cells>;
  using Result = Vector<f32, 4 * runs>;

  static PYHIP_DEVICE Place a_place(u32 lane, u32 cell) { return {lane / 4 + 8 * cell, lane % 4}; }
  static PYHIP_DEVICE Place b_place(u32 lane, u32 cell) {
    return {lane / 8 * 4 + 2 * cell + lane / 4 % 2, lane % 4};
  }
  static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
    return {lane / 4 + 8 * run, lane % 4 * 4};
  }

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

}  // namespace pyhip_aot::device
