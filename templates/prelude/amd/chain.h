// The chain on MFMA and WMMA. prelude/chain.h says what a chain is.
#pragma once

namespace pyhip_aot::device {

#if defined(PYHIP_AOT_CDNA)

struct Chain : ChainOf<2> {
  static PYHIP_DEVICE Chunk operand(const PackedRun (&runs)[links][1]) {
    return {{runs[0][0][0], runs[0][0][1], runs[1][0][0], runs[1][0][1]}};
  }
};

#else

struct Chain : ChainOf<1> {
#if PYHIP_AOT_MATRIX_LANE_VALUES == 16
  // Each half wave has every other run of a row, and needs them all.
  static PYHIP_DEVICE Vector<Chunk, 2> operand(const PackedRun (&runs)[links][2]) {
    const bool is_upper = lane_id() >= 16;
    Vector<Chunk, 2> cells{};
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      const u32 own = runs[0][i / 2][i % 2];
      const u32 other = shuffle_xor<16>(own);
      cells[i / 2][i % 2] = is_upper ? other : own;
      cells[i / 2][i % 2 + 2] = is_upper ? own : other;
    }
    return cells;
  }
#else
  static PYHIP_DEVICE Vector<Chunk, 1> operand(const PackedRun (&runs)[links][2]) {
    return {{{{runs[0][0][0], runs[0][0][1], runs[0][1][0], runs[0][1][1]}}}};
  }
#endif
};

#endif

}  // namespace pyhip_aot::device
