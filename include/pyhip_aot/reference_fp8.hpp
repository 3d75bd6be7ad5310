// FP8 for references. Kernels use none of this.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "pyhip_aot/reference_numbers.hpp"

namespace pyhip_aot::reference {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Of ascending values, the nearest; a tie goes to the even place.
inline uint8_t nearest_code(std::span<const double> values, double magnitude) {
  const size_t above = std::ranges::lower_bound(values, magnitude) - values.begin();
  if (above == 0 || above == values.size()) return above == 0 ? 0 : above - 1;
  const double middle = (values[above - 1] + values[above]) / 2;
  return magnitude > middle || (magnitude == middle && above % 2 == 0) ? above : above - 1;
}

class E4m3 {
 public:
  explicit E4m3(std::string_view name)
      : is_fnuz_(name == "e4m3fnuz"), values_(is_fnuz_ ? 128 : 127) {
    for (size_t code = 0; code < values_.size(); ++code) {
      const auto exponent = static_cast<int>(code / 8);
      const double significand = (exponent > 0 ? 1 : 0) + (static_cast<double>(code % 8) / 8);
      values_[code] = std::ldexp(significand, std::max(exponent, 1) - (is_fnuz_ ? 8 : 7));
    }
  }

  float largest() const { return static_cast<float>(values_.back()); }

  double decode(uint8_t code) const {
    if (is_fnuz_ ? code == 0x80 : code % 128 == 0x7F) return kNan;
    return code < 128 ? values_[code] : -values_[code - 128];
  }

  uint8_t encode(double x) const {
    if (std::isnan(x)) return is_fnuz_ ? 0x80 : 0x7F;
    const uint8_t code = nearest_code(values_, std::abs(x));
    return std::signbit(x) && !(is_fnuz_ && code == 0) ? code + 128 : code;
  }

  // The scale of a group, and a value's code under it. Each step is in f32.
  float scale_for(double largest_magnitude, bool is_power_of_two) const {
    if (!std::isfinite(largest_magnitude)) return std::numeric_limits<float>::quiet_NaN();
    const float scale = static_cast<float>(largest_magnitude) / largest();
    if (scale < std::numeric_limits<float>::min()) return 1;
    return is_power_of_two ? static_cast<float>(std::exp2(std::ceil(std::log2(double{scale}))))
                           : scale;
  }
  uint8_t encode(double x, float scale) const {
    return encode(static_cast<float>(x) * (1 / scale));
  }

 private:
  bool is_fnuz_;
  std::vector<double> values_;
};

}  // namespace pyhip_aot::reference
