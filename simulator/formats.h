// The number formats of the simulated instructions. Kernels have their own code for these.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>

namespace pyhip_aot::simulator {

inline float bf16_value(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline float fp16_value(uint16_t bits) {
  const uint32_t exponent = bits >> 10 & 31;
  const uint32_t fraction = bits & 1023;
  const float magnitude =
      exponent == 0
          ? static_cast<float>(fraction) * 0x1p-24F
          : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | (bits & 0x8000U) << 16);
}

inline float e2m1_value(unsigned code) {
  static constexpr float kValues[] = {0.0F,  0.5F,  1.0F,  1.5F,  2.0F,  3.0F,  4.0F,  6.0F,
                                      -0.0F, -0.5F, -1.0F, -1.5F, -2.0F, -3.0F, -4.0F, -6.0F};
  return kValues[code & 15];
}

inline float e4m3_value(uint8_t byte, bool is_fnuz) {
  if (is_fnuz ? byte == 0x80 : (byte & 0x7F) == 0x7F)
    return std::numeric_limits<float>::quiet_NaN();
  const int exponent = byte >> 3 & 15;
  const int steps = exponent == 0 ? byte & 7 : (8 + (byte & 7)) << (exponent - 1);
  return static_cast<float>(byte < 0x80 ? steps : -steps) * (is_fnuz ? 0x1p-10F : 0x1p-9F);
}

// A double, so that the product of two scales cannot overflow.
double e8m0_value(unsigned byte);

// Four v_cvt_scalef32_pk_fp4_bf16: divides by the scale, rounds to nearest even and saturates.
unsigned convert_to_fp4(const void* eight_bf16, unsigned scale);

// In the order of k, with `stride` floats from one row of `columns` to the next.
inline std::array<float, 8> row_times_eight_columns(const float* row, const float* columns,
                                                    int stride, int depth) {
  using Four = float __attribute__((vector_size(16)));
  std::array<Four, 2> sums = {};
  for (int k = 0; k < depth; ++k) {
    std::array<Four, 2> factors;  // NOLINT(*-member-init)
    std::memcpy(&factors, columns + k * stride, sizeof(factors));
    sums[0] += row[k] * factors[0];
    sums[1] += row[k] * factors[1];
  }
  return std::bit_cast<std::array<float, 8>>(sums);
}

// An integer instruction's sum is the bits of an int32, and wraps. One product is exact as a float.
inline void add_product(float& sum, float product, bool is_integer) {
  if (is_integer) {
    sum = std::bit_cast<float>(std::bit_cast<uint32_t>(sum) +
                               static_cast<uint32_t>(static_cast<int32_t>(product)));
  } else {
    sum += product;
  }
}

}  // namespace pyhip_aot::simulator
