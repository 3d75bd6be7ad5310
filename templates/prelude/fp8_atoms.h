// The matrix atom on the target's own FP8, FNUZ or OCP. Included by atoms.h.
#pragma once

#include "prelude/fp8.h"

namespace pyhip_aot::device {

#if PYHIP_AOT_FP8_LANE_VALUES == 32

// The instruction is two cells deep for each lane.
template <i32 size>
struct MatrixAtom<TargetFp8, size> : MfmaLayout<size, 2> {
  using Cell = Chunk;
  using Operand = Vector<Chunk, 2>;
  using typename MfmaLayout<size, 2>::Result;

  static PYHIP_DEVICE Operand prepare(const Operand& cells) { return cells; }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    multiply_fp8<size>(b, a, c);
  }
};

#elif defined(PYHIP_AOT_HAS_FP8)

// Each half of a cell is one instruction.
template <i32 size>
struct MatrixAtom<TargetFp8, size> : MatrixAtom<fp16, size> {
  using Operand = Vector<Vector<u32, 2>, 2>;
  using typename MatrixAtom<fp16, size>::Result;

  static PYHIP_DEVICE Operand prepare(const Vector<Chunk, 1>& cells) {
    return bit_cast<Operand>(cells);
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    multiply_fp8<size>(b[0], a[0], c);
    multiply_fp8<size>(b[1], a[1], c);
  }
};

#else

// Widens in registers: each half of a lane's cells is one operand of the fp16 atom.
template <i32 size>
struct MatrixAtom<TargetFp8, size> : MatrixAtom<fp16, size> {
  using Dense = MatrixAtom<fp16, size>;
  using Operand = Vector<typename Dense::Operand, 2>;
  using typename Dense::Result;

  static PYHIP_DEVICE Operand prepare(const Vector<Chunk, Dense::lane_cells>& cells) {
    Vector<Chunk, Dense::lane_cells> halves[2];
    PYHIP_UNROLL
    for (i32 cell = 0; cell < Dense::lane_cells; ++cell) {
      PYHIP_UNROLL
      for (i32 half = 0; half < 2; ++half) {
        const Vector<u32, 2> low = widen_to_fp16(cells[cell][2 * half]);
        const Vector<u32, 2> high = widen_to_fp16(cells[cell][2 * half + 1]);
        halves[half][cell] = {{low[0], low[1], high[0], high[1]}};
      }
    }
    return {{Dense::prepare(halves[0]), Dense::prepare(halves[1])}};
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    Dense::multiply(c, a[0], b[0]);
    Dense::multiply(c, a[1], b[1]);
  }
};

#endif

}  // namespace pyhip_aot::device
