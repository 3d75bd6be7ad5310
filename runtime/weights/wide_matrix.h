// Small float formats, and a matrix of bf16, fp16 or f32 in host memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "runtime/weights/arguments.h"

namespace pyhip_aot::runtime {

inline constexpr uint32_t kInfinityBits = 0x7F800000;

// A float format with no infinity, by its fields.
struct Minifloat {
  int mantissa_bits;
  int least_exponent;
  float largest;

  // The code of a magnitude: saturated, and rounded to nearest even.
  uint32_t encode(float magnitude) const {
    magnitude = std::min(largest, magnitude);
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint32_t>(magnitude) >> 23) - 127, least_exponent);
    const auto step = std::bit_cast<float>((127 + mantissa_bits - exponent) << 23);
    return ((exponent - least_exponent) << mantissa_bits) +
           static_cast<uint32_t>(std::rint(magnitude * step));
  }

  float decode(uint32_t code) const {
    const int exponent = std::max(static_cast<int>(code >> mantissa_bits), 1) - 1;
    return std::ldexp(static_cast<float>(code - (exponent << mantissa_bits)),
                      exponent + least_exponent - mantissa_bits);
  }
};

inline constexpr Minifloat kFp16 = {10, -14, 65504};
inline constexpr Minifloat kE4m3 = {3, -6, 448};
inline constexpr Minifloat kE4m3Fnuz = {3, -7, 240};
inline constexpr Minifloat kE2m1 = {1, 0, 6};

// The nearest bf16 or fp16, or nothing if that is not finite.
inline std::optional<uint16_t> to_half(float value, bool is_bf16) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (!(std::abs(value) <= (is_bf16 ? 0x1.FEp127F : kFp16.largest))) return std::nullopt;
  if (is_bf16) return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return (bits >> 16 & 0x8000) | kFp16.encode(std::abs(value));
}

// Part of a matrix, by its rows and columns.
struct Area {
  int64_t first_row;
  int64_t end_row;
  int64_t first_column;
  int64_t end_column;
};

class WideMatrix {
 public:
  WideMatrix(const void* x, const char* dtype, int64_t rows, int64_t columns, int64_t block)
      : dtype_(static_cast<Dtype>(choose("dtype", dtype, {"bf16", "fp16", "f32"}))),
        columns_(columns) {
    require_extent("rows", rows);
    require_extent("columns", columns, block);
    bytes_ = static_cast<const uint8_t*>(buffer(x, rows * columns > 0, "x"));
  }

  float operator[](int64_t index) const {
    if (dtype_ == Dtype::kF32) return load<float>(index);
    const uint32_t bits = load<uint16_t>(index);
    if (dtype_ == Dtype::kBf16) return std::bit_cast<float>(bits << 16);
    const uint32_t code = bits & 0x7FFF;
    const float magnitude =
        code < 0x7C00 ? kFp16.decode(code) : std::bit_cast<float>(kInfinityBits | code << 13);
    return bits == code ? magnitude : -magnitude;
  }

  template <class Visit>
  void for_each(const Area& area, Visit visit) const {
    for (int64_t row = area.first_row; row < area.end_row; ++row) {
      for (int64_t at = (row * columns_) + area.first_column;
           at < (row * columns_) + area.end_column; ++at)
        visit(at, (*this)[at]);
    }
  }

  // NaN if any value is. As bits, it sorts above infinity.
  float largest_magnitude(const Area& area) const {
    uint32_t largest = 0;
    for_each(area, [&](int64_t /*at*/, float value) {
      largest = std::max(largest, std::bit_cast<uint32_t>(std::abs(value)));
    });
    return std::bit_cast<float>(largest);
  }

 private:
  enum class Dtype : uint8_t { kBf16, kFp16, kF32 };

  template <class T>
  T load(int64_t index) const {
    T value = 0;
    std::memcpy(&value, bytes_ + (index * sizeof(T)), sizeof(T));
    return value;
  }

  Dtype dtype_;
  int64_t columns_;
  const uint8_t* bytes_ = nullptr;
};

}  // namespace pyhip_aot::runtime
