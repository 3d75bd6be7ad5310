#include "simulator/formats.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace pyhip_aot::simulator {

float fp16_value(uint16_t bits) {
  const uint32_t exponent = bits >> 10 & 31;
  const uint32_t fraction = bits & 1023;
  const float magnitude =
      exponent == 0
          ? static_cast<float>(fraction) * 0x1p-24F
          : std::bit_cast<float>((exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | (bits & 0x8000U) << 16);
}

float e4m3_value(uint8_t byte, bool is_fnuz) {
  if (is_fnuz ? byte == 0x80 : (byte & 0x7F) == 0x7F)
    return std::numeric_limits<float>::quiet_NaN();
  const int exponent = byte >> 3 & 15;
  const int steps = exponent == 0 ? byte & 7 : (8 + (byte & 7)) << (exponent - 1);
  return static_cast<float>(byte < 0x80 ? steps : -steps) * (is_fnuz ? 0x1p-10F : 0x1p-9F);
}

double e8m0_value(unsigned byte) {
  byte &= 255;
  if (byte == 255) return std::numeric_limits<double>::quiet_NaN();
  return std::bit_cast<double>(uint64_t{byte + 1023 - 127} << 52);
}

unsigned convert_to_fp4(const void* eight_bf16, unsigned scale) {
  uint16_t values[8];
  std::memcpy(values, eight_bf16, sizeof(values));
  unsigned codes = 0;
  for (unsigned i = 0; i < 8; ++i) {
    const double magnitude = std::fabs(bf16_value(values[i])) / e8m0_value(scale);
    unsigned code = 0;
    for (unsigned above = 1; above < 8; ++above) {
      const double midpoint = (e2m1_value(above - 1) + e2m1_value(above)) / 2;
      code += static_cast<unsigned>(above % 2 == 0 ? magnitude >= midpoint : magnitude > midpoint);
    }
    codes |= (code | (values[i] >> 12 & 8U)) << 4 * i;
  }
  return codes;
}

}  // namespace pyhip_aot::simulator
