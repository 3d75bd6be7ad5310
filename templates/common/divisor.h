// Division by a number that is known only at run time, as one multiplication.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// For a divisor from 1 to 2^16, and dividends under 2^30.
class Divisor {
 public:
  PYHIP_DEVICE explicit Divisor(u32 divisor) : divisor_(divisor) {
    constexpr u32 range = 1U << 30;
    const u32 bits = (bit_cast<u32>(static_cast<f32>(2 * divisor - 1)) >> 23) - 127;
    factor_ = (range / divisor << bits) + (range % divisor << bits) / divisor + 1;
    shift_ = 30 + bits;
  }

  PYHIP_DEVICE u32 quotient(u32 n) const { return static_cast<u32>(u64{n} * factor_ >> shift_); }
  PYHIP_DEVICE u32 remainder(u32 n) const { return n - quotient(n) * divisor_; }

 private:
  u32 divisor_;
  u32 factor_ = 0;
  u32 shift_ = 0;
};

}  // namespace pyhip_aot::device
