// Quantises weights on the host. Every step is one f32 operation, as it is on the device.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "runtime/weights/arguments.h"
#include "runtime/weights/default_arithmetic.h"
#include "runtime/weights/wide_matrix.h"

namespace pyhip_aot::runtime {
namespace {

uint8_t encode_fp8(float value, bool is_fnuz) {
  if (std::isnan(value)) return is_fnuz ? 0x80 : 0x7F;
  const uint32_t code = (is_fnuz ? kE4m3Fnuz : kE4m3).encode(std::abs(value));
  return std::signbit(value) && (code != 0 || !is_fnuz) ? code | 0x80 : code;
}

float fp8_scale(float largest, bool is_fnuz, bool is_power_of_two) {
  if (!std::isfinite(largest)) return NAN;
  const float scale = largest / (is_fnuz ? kE4m3Fnuz : kE4m3).largest;
  if (scale < 0x1p-126F) return 1;
  return is_power_of_two
             ? std::bit_cast<float>((std::bit_cast<uint32_t>(scale) + 0x7FFFFF) & kInfinityBits)
             : scale;
}

// Gives the area's scale.
float quantize_fp8(const WideMatrix& x, const Area& area, bool is_fnuz, bool is_power_of_two,
                   uint8_t* codes) {
  const float scale = fp8_scale(x.largest_magnitude(area), is_fnuz, is_power_of_two);
  x.for_each(area, [&, inverse = 1 / scale](int64_t at, float value) {
    codes[at] = encode_fp8(value * inverse, is_fnuz);
  });
  return scale;
}

struct Fp4Scale {
  uint8_t byte;
  float factor;  // of the values; 0 for codes that are all 0
};

// scale_for(largest magnitude) says how each block is scaled.
template <class ScaleFor>
void quantize_fp4(const WideMatrix& x, int64_t rows, int64_t columns, int64_t block, uint8_t* codes,
                  uint8_t* scales, ScaleFor scale_for) {
  buffer(codes, rows * columns > 0, "codes");
  buffer(scales, rows * columns > 0, "scales");
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += block) {
      const Area area = {row, row + 1, column, column + block};
      const Fp4Scale scale = scale_for(x.largest_magnitude(area));
      *scales++ = scale.byte;
      x.for_each(area, [&](int64_t at, float value) {
        const uint32_t sign = std::signbit(value) ? 8 : 0;
        const uint32_t code =
            scale.factor > 0 ? sign | kE2m1.encode(std::abs(value * scale.factor)) : 0;
        codes[at / 2] = at % 2 == 0 ? code : codes[at / 2] | code << 4;
      });
    }
  }
}

}  // namespace
}  // namespace pyhip_aot::runtime

using namespace pyhip_aot::runtime;

pyhip_aot_status pyhip_aot_quantize_fp8(const void* x, const char* dtype, int64_t rows,
                                        int64_t columns, const char* format, const char* scaling,
                                        const char* scale_rounding, uint8_t* codes, float* scales,
                                        pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    enum Scaling : uint8_t { kTensor, kRow, kBlock };
    const WideMatrix matrix(x, dtype, rows, columns, 1);
    const bool is_fnuz = choose("format", format, {"e4m3fn", "e4m3fnuz"}) == 1;
    const int group = choose("scaling", scaling, {"tensor", "row", "block"});
    const bool is_power_of_two = choose("scale_rounding", scale_rounding, {"none", "pow2"}) == 1;
    buffer(codes, rows * columns > 0, "codes");
    const auto quantize = [&](const Area& area) {
      float& scale = *required(scales++, "scales");
      scale = quantize_fp8(matrix, area, is_fnuz, is_power_of_two, codes);
    };
    if (group == kTensor) quantize({0, rows, 0, columns});
    for (int64_t row = 0; group == kRow && row < rows; ++row) quantize({row, row + 1, 0, columns});
    constexpr int64_t kSide = 128;
    for (int64_t row = 0; group == kBlock && row < rows; row += kSide) {
      for (int64_t column = 0; column < columns; column += kSide) {
        quantize({row, std::min(rows, row + kSide), column, std::min(columns, column + kSide)});
      }
    }
  });
}

pyhip_aot_status pyhip_aot_quantize_mxfp8(const void* x, const char* dtype, int64_t rows,
                                          int64_t columns, uint8_t* codes, uint8_t* scales,
                                          pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    constexpr int64_t kBlock = 32;
    const WideMatrix matrix(x, dtype, rows, columns, kBlock);
    buffer(codes, rows * columns > 0, "codes");
    buffer(scales, rows * columns > 0, "scales");
    for (int64_t at = 0; at < rows * columns; at += kBlock) {
      const Area area = {at / columns, (at / columns) + 1, at % columns, (at % columns) + kBlock};
      const float scale =
          quantize_fp8(matrix, area, /*is_fnuz=*/false, /*is_power_of_two=*/true, codes);
      *scales++ = static_cast<uint8_t>(std::bit_cast<uint32_t>(scale) >> 23);
    }
  });
}

pyhip_aot_status pyhip_aot_quantize_mxfp4(const void* x, const char* dtype, int64_t rows,
                                          int64_t columns, uint8_t* codes, uint8_t* scales,
                                          pyhip_aot_error* error) {
  return pyhip_aot_quantize_mxfp4_with(x, dtype, rows, columns, "none", codes, scales, error);
}

pyhip_aot_status pyhip_aot_quantize_mxfp4_with(const void* x, const char* dtype, int64_t rows,
                                               int64_t columns, const char* scale_rounding,
                                               uint8_t* codes, uint8_t* scales,
                                               pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    const bool rounds_up = choose("scale_rounding", scale_rounding, {"none", "pow2"}) == 1;
    // The exponent field gains one above a significand of 1.5, or else from one of 1.75.
    const uint32_t carry = rounds_up ? 0x3FFFFF : 0x200000;
    quantize_fp4(WideMatrix(x, dtype, rows, columns, 32), rows, columns, 32, codes, scales,
                 [carry](float largest) -> Fp4Scale {
                   if (!std::isfinite(largest)) return {0xFF, 0};
                   const auto exponent =
                       static_cast<int>((std::bit_cast<uint32_t>(largest) + carry) >> 23);
                   const int byte = std::clamp(exponent - 2, 0, 252);
                   return {static_cast<uint8_t>(byte), std::ldexp(1.0F, 127 - byte)};
                 });
  });
}

pyhip_aot_status pyhip_aot_quantize_nvfp4(const void* x, const char* dtype, int64_t rows,
                                          int64_t columns, uint8_t* codes, uint8_t* scales,
                                          float* global_scale, pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    const WideMatrix matrix(x, dtype, rows, columns, 16);
    float global = *required(global_scale, "global_scale");
    if (global == 0) {
      const float largest = matrix.largest_magnitude({0, rows, 0, columns});
      global = largest == 0 ? 1 : kE4m3.largest * kE2m1.largest / largest;
    }
    if (!std::isfinite(global) || global <= 0) {
      fail(PYHIP_AOT_INVALID_ARGUMENT,
           "the global scale is not positive and finite; give one that is, or 0 and finite weights "
           "of a usual size");
    }
    quantize_fp4(matrix, rows, columns, 16, codes, scales, [&](float largest) -> Fp4Scale {
      const uint8_t byte = encode_fp8(global * (largest * (1.0F / 6)), /*is_fnuz=*/false);
      return {byte, byte == 0 || byte == 0x7F ? 0 : 1 / (kE4m3.decode(byte) * (1 / global))};
    });
    *global_scale = global;
  });
}

pyhip_aot_status pyhip_aot_fp8_to_fnuz(uint8_t* codes, size_t code_count, float* scales,
                                       size_t scale_count, pyhip_aot_error* error) {
  return guarded(error, [&] {
    const DefaultArithmetic arithmetic;
    const std::span all_codes(buffer(codes, code_count > 0, "codes"), code_count);
    // A byte read as FNUZ is half of what it is as OCP.
    for (float& scale : std::span(buffer(scales, scale_count > 0, "scales"), scale_count))
      scale *= 2;
    for (uint8_t& code : all_codes) {
      if (code == 0x80) {
        code = 0;
      } else if ((code & 0x7F) == 0x7F) {
        code = 0x80;
      }
    }
  });
}
