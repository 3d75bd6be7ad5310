// A value that every lane has, put by in one register while a loop needs the rest: lane i keeps its
// word i. The whole wave takes part.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

template <class T>
class Parked {
  struct Words {
    u32 items[sizeof(T) / 4];
  };
  static_assert(sizeof(T) <= 4 * wave_size);

 public:
  PYHIP_DEVICE explicit Parked(const T& value) {
    const auto words = bit_cast<Words>(value);
    i32 lane = lane_id();
    PYHIP_UNROLL
    for (i32 i = 0; i < values_in<T, u32>; ++i) {
      pin(lane);  // or the comparisons would leave any loop around this, and each keep a register
      own_ = lane == i ? words.items[i] : own_;
      pin(own_);
    }
  }

  PYHIP_DEVICE T get() const {
    Words words{};
    PYHIP_UNROLL
    for (i32 i = 0; i < values_in<T, u32>; ++i) words.items[i] = uniform(shuffle(own_, i));
    return bit_cast<T>(words);
  }

 private:
  u32 own_ = 0;
};

}  // namespace pyhip_aot::device
