// Reductions over a team: a power of two of consecutive threads, from one to the whole block.
#pragma once

#include "prelude/lanes.h"

namespace pyhip_aot::device {

// Over a team within one wave. The whole wave takes part.
template <i32 bit = 1, class T, class Join>
PYHIP_DEVICE T across_small_team(T value, const Join& join, i32 team) {
  if constexpr (bit < wave_size) {
    if (bit < team)
      return across_small_team<2 * bit>(join(value, exchanged<bit>(value)), join, team);
  }
  return value;
}

// The whole block takes part. `slots` has one for each wave, and is free again after a barrier.
template <class T, i32 waves, class Join>
PYHIP_DEVICE T across_team(T value, const Join& join, i32 team, T (&slots)[waves]) {
  value = across_small_team(value, join, team);
  if (team <= wave_size) return value;
  if (lane_id() == 0) store_shared(&slots[thread_id() / wave_size], value);
  barrier();
  const i32 first = team == waves * wave_size ? 0 : (thread_id() & -team) / wave_size;
  value = load_shared<T>(&slots[first]);
  for (i32 i = 1; i < team / wave_size; ++i) value = join(value, load_shared<T>(&slots[first + i]));
  return value;
}

}  // namespace pyhip_aot::device
