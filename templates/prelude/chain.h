// A chain feeds the results of MatrixAtom<T, 16> to a second product as its `a`, in registers.
//
//   lane_rows, row_of(run)     how many rows of a result a lane holds, and which of them has a run
//   links                      the results, side by side, that fill an operand's depth
//   position(link, column)     where along that depth a result's column lands
//   operand(runs)              the operand, from runs[link][run] rounded to T
//   across_row(value, join)    `value` joined over the lanes that share a row
#pragma once

#include "prelude/atoms.h"

#if defined(PYHIP_AOT_AMD)
#include "prelude/amd/chain.h"
#else
#include "prelude/nvidia/chain.h"
#endif
