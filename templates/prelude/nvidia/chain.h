// The chain on mma.sync. prelude/chain.h says what a chain is.
#pragma once

namespace pyhip_aot::device {

// A lane's run i and its cell i of `a` lie in the same row.
struct Chain : ChainOf<2> {
  static PYHIP_DEVICE Vector<Chunk, 2> operand(const PackedRun (&runs)[links][2]) {
    return {{{{runs[0][0][0], runs[0][0][1], runs[1][0][0], runs[1][0][1]}},
             {{runs[0][1][0], runs[0][1][1], runs[1][1][0], runs[1][1][1]}}}};
  }
};

}  // namespace pyhip_aot::device
