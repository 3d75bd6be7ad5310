// An atom is the least product that a wave computes: c[size x size] += a * b^T, where the rows of
// a and b are `depth_cells` cells long. A cell is 16 bytes of consecutive k. An atom states its
// fragments, by deriving from AtomFragments, and has:
//
//   prepare(cells)            the lane's `lane_cells` cells as an Operand, reusable in many
//   products multiply(result, a, b)    the matrix instructions
//
// A sum does not depend on the order of k so long as a and b agree. So a lane always takes whole
// cells, whatever order the instruction gives to k, and every operand read is 16 bytes wide.
#pragma once

#include "prelude/share.h"

namespace pyhip_aot::device {

// The columns of a and b count cells. A lane's results come in `runs` of four neighbours in a row.
template <Fragment a, Fragment b, Fragment c>
struct AtomFragments {
  static constexpr Fragment a_fragment = a, b_fragment = b, c_fragment = c;
  static constexpr i32 size = c.rows, depth_cells = a.columns;
  static constexpr i32 lane_cells = a.values(), runs = c.values() / Run::size;
  static_assert(a.rows == size && b.rows == size && c.columns == size && b.columns == depth_cells,
                "the fragments' tiles do not make a square product");

  static PYHIP_DEVICE Place a_place(u32 lane, u32 cell) { return place_in<a>(lane, cell); }
  static PYHIP_DEVICE Place b_place(u32 lane, u32 cell) { return place_in<b>(lane, cell); }
  static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
    return place_in<c>(lane, Run::size * run);
  }
};

}  // namespace pyhip_aot::device

#if defined(PYHIP_AOT_AMD)
#include "prelude/amd/atoms.h"
#else
#include "prelude/nvidia/atoms.h"
#endif

#include "prelude/fp8_atoms.h"
#include "prelude/int8_atoms.h"
