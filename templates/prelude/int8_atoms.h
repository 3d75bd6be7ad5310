// The matrix atom on signed bytes. Its results are the bits of i32 sums. Included by atoms.h.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_AMD)

// The fragments are those of 16-bit values, and a lane's cells take as many instructions as needed.
template <>
struct MatrixAtom<i8, 16> : MatrixAtom<fp16, 16> {
  using Part = Vector<u32, PYHIP_AOT_INT8_LANE_VALUES / 4>;
  using Operand = Vector<Part, lane_cells * chunk_bytes / sizeof(Part)>;

  static PYHIP_DEVICE Operand prepare(const Vector<Chunk, lane_cells>& cells) {
    return bit_cast<Operand>(cells);
  }

  static PYHIP_DEVICE void multiply(Result& c, const Operand& a, const Operand& b) {
    PYHIP_UNROLL
    for (i32 i = 0; i < Operand::size; ++i) multiply_int8(b[i], a[i], c);
  }
};

#endif  // On NVIDIA the 16-bit atom serves as it is: m16n8k32 takes the same bytes.

}  // namespace pyhip_aot::device
