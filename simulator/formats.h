// The number formats of the simulated instructions. Kernels have their own code for these.
#pragma once

#include <bit>
#include <cstdint>

namespace pyhip_aot::simulator {

inline float bf16_value(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
float fp16_value(uint16_t bits);

inline float e2m1_value(unsigned code) {
  static constexpr float kValues[] = {0.0F,  0.5F,  1.0F,  1.5F,  2.0F,  3.0F,  4.0F,  6.0F,
                                      -0.0F, -0.5F, -1.0F, -1.5F, -2.0F, -3.0F, -4.0F, -6.0F};
  return kValues[code & 15];
}

float e4m3_value(uint8_t byte, bool is_fnuz);

// A double, so that the product of two scales cannot overflow.
double e8m0_value(unsigned byte);

// Four v_cvt_scalef32_pk_fp4_bf16: divides by the scale, rounds to nearest even and saturates.
unsigned convert_to_fp4(const void* eight_bf16, unsigned scale);

}  // namespace pyhip_aot::simulator
