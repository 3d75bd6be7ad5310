// Number formats and random numbers for references. Kernels use none of this.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace pyhip_aot::reference {

// A 16-bit binary floating-point format, by its fields.
struct HalfFormat {
  int exponent_bits;
  int mantissa_bits;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr uint16_t infinity() const { return ((1 << exponent_bits) - 1) << mantissa_bits; }
  double unit_roundoff() const { return std::ldexp(1.0, -mantissa_bits - 1); }
  double least_normal() const { return std::ldexp(1.0, 1 - bias()); }

  double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7FFF;
    const int exponent = magnitude >> mantissa_bits;
    const int significand = magnitude - ((std::max(exponent, 1) - 1) << mantissa_bits);
    double value = significand * power_of_two(std::max(exponent, 1) - bias() - mantissa_bits);
    if (magnitude == infinity()) value = std::numeric_limits<double>::infinity();
    if (magnitude > infinity()) value = std::numeric_limits<double>::quiet_NaN();
    return bits == magnitude ? value : -value;
  }

  // To the nearest value, ties to even.
  uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7FFF;
    const auto bits = std::bit_cast<uint64_t>(value);
    const auto sign = static_cast<uint16_t>(bits >> 48 & 0x8000);
    const int exponent = std::max(static_cast<int>(bits >> 52 & 0x7FF) - 1023, 1 - bias());
    if (exponent > bias()) return sign | infinity();
    // A significand that rounds up to the next power of two carries into the exponent.
    const double significand = std::rint(std::abs(value) * power_of_two(mantissa_bits - exponent));
    return sign | (((exponent + bias() - 1) << mantissa_bits) + static_cast<int>(significand));
  }

 private:
  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }
};

inline constexpr HalfFormat kBf16 = {8, 7};
inline constexpr HalfFormat kFp16 = {5, 10};

// SplitMix64: quick enough to fill gigabytes, and the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
  }

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(bits() % static_cast<uint64_t>(most - least + 1));
  }

  // Close to N(0, 1): the scaled sum of four uniform numbers.
  double normal() {
    const uint64_t z = bits();
    const uint64_t sum = (z & 0xFFFF) + (z >> 16 & 0xFFFF) + (z >> 32 & 0xFFFF) + (z >> 48);
    return (static_cast<double>(sum) - (2 * 65535.0)) * (1.7320508075688772 / 65536);
  }

 private:
  uint64_t state_;
};

}  // namespace pyhip_aot::reference
