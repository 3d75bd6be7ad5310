#include "simulator/formats.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace pyhip_aot::simulator {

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
