// Shuffles and votes. A wave is cut into parts of `width` lanes, and a lane whose source would lie
// outside its part keeps its own value.
#pragma once

#include "prelude/sim/source/language.h"

inline constexpr int warpSize = PYHIP_AOT_WAVE_SIZE;

#if defined(PYHIP_AOT_NVIDIA)
using pyhip_aot_lanes = unsigned;
#else
using pyhip_aot_lanes = unsigned long long;
inline unsigned __lane_id() { return pyhip_aot::sim_source::lane(); }
#endif

#define PYHIP_AOT_SHUFFLE(name, from_lane)                                          \
  template <class T>                                                                \
  T name##_sync(pyhip_aot_lanes mask, T value, int operand, int width = warpSize,   \
                int line = __builtin_LINE()) {                                      \
    const int own = pyhip_aot::sim_source::lane();                                  \
    const int first = own & -width;                                                 \
    return pyhip_aot::sim_source::shuffle(mask, value, from_lane, line);            \
  }                                                                                 \
  template <class T>                                                                \
  T name(T value, int operand, int width = warpSize, int line = __builtin_LINE()) { \
    return name##_sync(0, value, operand, width, line);                             \
  }
PYHIP_AOT_SHUFFLE(__shfl, first + (operand & (width - 1)))
PYHIP_AOT_SHUFFLE(__shfl_up, own - operand < first ? own : own - operand)
PYHIP_AOT_SHUFFLE(__shfl_down, own + operand >= first + width ? own : own + operand)
PYHIP_AOT_SHUFFLE(__shfl_xor, (own ^ operand) >= first + width ? own : own ^ operand)

#define PYHIP_AOT_VOTE(Result, name, result)                                                    \
  inline Result name##_sync(pyhip_aot_lanes mask, int condition, int line = __builtin_LINE()) { \
    const auto votes = pyhip_aot::sim_source::vote(mask, condition != 0, line);                 \
    return result;                                                                              \
  }                                                                                             \
  inline Result name(int condition, int line = __builtin_LINE()) {                              \
    return name##_sync(0, condition, line);                                                     \
  }
PYHIP_AOT_VOTE(pyhip_aot_lanes, __ballot, votes.nonzero)
PYHIP_AOT_VOTE(int, __any, votes.nonzero != 0)
PYHIP_AOT_VOTE(int, __all, votes.nonzero == votes.active)

inline pyhip_aot_lanes __activemask(int line = __builtin_LINE()) { return __ballot(1, line); }

// HIP's has no mask unless one is given.
inline void __syncwarp(pyhip_aot_lanes mask = sizeof(pyhip_aot_lanes) == 4 ? ~0U : 0,
                       int line = __builtin_LINE()) {
  pyhip_aot::sim_source::hooks->wave_barrier(mask, line);
}
