// Sequences that lie one after another, marked off by a list on the device.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::attention {

struct Sequence {
  i32 first;
  i32 length;
};

// Whatever the list holds, a sequence stays within the tensor's `rows`.
struct Sequences {
  const i32* starts;
  i32 count;
  i32 rows;

  PYHIP_DEVICE i32 start(i32 index) const {
    return min(max(load_global<i32>(starts + index), 0), rows);
  }

  PYHIP_DEVICE Sequence operator[](i32 index) const {
    const i32 first = start(index);
    return {first, max(start(index + 1) - first, 0)};
  }

  // The last sequence for which has_begun(index, start) holds, or the first if none.
  template <class HasBegun>
  PYHIP_DEVICE i32 last_where(const HasBegun& has_begun) const {
    i32 low = 0;
    for (i32 high = count; high - low > 1;) {
      const i32 middle = low + (high - low) / 2;
      const bool is_later = has_begun(middle, start(middle));
      low = is_later ? middle : low;
      high = is_later ? high : middle;
    }
    return low;
  }

  // The only one that can hold `row`.
  PYHIP_DEVICE i32 around(i32 row) const {
    return last_where([&](i32 /*index*/, i32 first) { return first <= row; });
  }
};

}  // namespace pyhip_aot::device::attention
