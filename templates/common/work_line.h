// Items of different lengths laid end to end, such as the sequences of a batch. A wave finds by
// itself which one covers a position, so blocks share out uneven work with no kernel to plan it.
#pragma once

#include "prelude/lanes.h"

namespace pyhip_aot::device {

// The whole wave takes part in each call, and gives the same length_of(item) each time. If the
// total passes 2^32 the answers are wrong, but still name an item.
class WorkLine {
 public:
  struct Spot {
    i32 item;
    u32 start;
  };

  WorkLine() = default;

  // For one item or more.
  template <class Length>
  PYHIP_DEVICE WorkLine(i32 items, const Length& length_of)
      : items_(items), ends_(ends_of(0, items, length_of)) {}

  PYHIP_DEVICE u32 total() const { return uniform(shuffle(ends_, wave_size - 1)); }

  // For a position under total(). Each round narrows the search to one lane's share of the items.
  template <class Length>
  PYHIP_DEVICE Spot find(u32 position, const Length& length_of) const {
    Spot spot{0, 0};
    u32 ends = ends_;
    for (i32 count = items_; count > 1;) {
      const i32 share = cdiv(count, wave_size);
      const u32 lanes = across_wave<u32>(spot.start + ends <= position ? 1 : 0, Sum{});
      const i32 passed = min<i32>(uniform(lanes), (count - 1) / share);
      const u32 passed_length = uniform(shuffle(ends, max(passed - 1, 0)));
      spot = {spot.item + passed * share, spot.start + (passed > 0 ? passed_length : 0)};
      count = min(share, count - passed * share);
      if (count > 1) ends = ends_of(spot.item, count, length_of);
    }
    return spot;
  }

 private:
  // Where each lane's share ends.
  template <class Length>
  static PYHIP_DEVICE u32 ends_of(i32 first, i32 count, const Length& length_of) {
    const i32 share = cdiv(count, wave_size);
    u32 end = 0;
    PYHIP_NO_UNROLL
    for (i32 i = lane_id() * share; i < min((lane_id() + 1) * share, count); ++i)
      end += length_of(first + i);
    PYHIP_UNROLL
    for (i32 step = 1; step < wave_size; step *= 2) {
      const u32 before = shuffle(end, max(lane_id() - step, 0));
      end += lane_id() >= step ? before : 0;
    }
    return end;
  }

  i32 items_ = 0;
  u32 ends_ = 0;
};

}  // namespace pyhip_aot::device
