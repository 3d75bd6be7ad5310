// An atom is the least product that a wave computes: c[size x size] += a * b^T, where the rows of
// a and b are `depth_cells` cells long. A cell is 16 bytes of consecutive k.
//
//   a_place(lane, i), b_place(lane, i)   row and cell of the lane's i-th of `lane_cells` cells
//   prepare(cells)                       those cells as an Operand, reusable in many products
//   multiply(result, a, b)               the matrix instructions
//   run_place(lane, i)                   row and first column of results 4i to 4i + 3, i < `runs`
//
// A sum does not depend on the order of k so long as a and b agree. So a lane always takes whole
// cells, whatever order the instruction gives to k, and every operand read is 16 bytes wide.
#pragma once

#if defined(PYHIP_AOT_AMD)
#include "prelude/amd/atoms.h"
#else
#include "prelude/nvidia/atoms.h"
#endif

#include "prelude/fp8_atoms.h"
