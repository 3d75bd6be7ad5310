// The narrow formats and their layouts, for references. Kernels use none of this.
#pragma once

#include <array>

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

inline constexpr std::array<double, 8> kE2m1 = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

inline double decode_e2m1(int code) { return (code & 8) != 0 ? -kE2m1[code & 7] : kE2m1[code & 7]; }
inline int encode_e2m1(double x) {
  return nearest_code(kE2m1, std::abs(x)) + (std::signbit(x) ? 8 : 0);
}
inline double decode_e8m0(uint8_t byte) {
  return byte == 0xFF ? kNan : std::ldexp(1.0, byte - 127);
}

// The E8M0 byte that brings the largest magnitude of a block into [3.5, 7).
inline uint8_t mxfp4_scale(double largest, bool rounds_up = false) {
  if (!std::isfinite(largest)) return 0xFF;
  if (largest == 0) return 0;
  int exponent = 0;
  const double fraction = std::frexp(largest, &exponent);
  const bool takes_next = rounds_up ? fraction > 0.75 : fraction >= 0.875;
  return std::clamp(exponent - (takes_next ? 2 : 3) + 127, 0, 252);
}

inline int mxfp4_code(double x, uint8_t scale) {
  return scale == 0xFF ? 0 : encode_e2m1(x / decode_e8m0(scale));
}

// FP8 or INT8, by the name of a `format`.
class ByteFormat {
 public:
  explicit ByteFormat(std::string_view name) : is_integer_(name == "int8"), e4m3_(name) {}

  float scale_for(double largest, bool rounds_up) const {
    if (!is_integer_) return e4m3_.scale_for(largest, rounds_up);
    if (!std::isfinite(largest)) return kNan;
    const float scale = static_cast<float>(largest) / 127;
    if (!std::isnormal(scale)) return 1;
    return rounds_up ? static_cast<float>(std::exp2(std::ceil(std::log2(double{scale})))) : scale;
  }

  uint8_t encode(double x, float scale) const {
    if (!is_integer_) return e4m3_.encode(x, scale);
    const float scaled = static_cast<float>(x) * (1 / scale);
    return std::isnan(scaled)
               ? 0
               : static_cast<int8_t>(std::nearbyint(std::clamp(scaled, -128.0F, 127.0F)));
  }

  double decode(uint8_t code) const {
    return is_integer_ ? static_cast<int8_t>(code) : e4m3_.decode(code);
  }

 private:
  bool is_integer_;
  E4m3 e4m3_;
};

// Gives runs of values unlike sizes, so that a scale used for the wrong run shows.
inline void vary(RealTensor& x, int64_t run, Random& random) {
  double factor = 1;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (i % run == 0) factor = std::ldexp(1.0, static_cast<int>(random.between(-2, 2)));
    x.set(i, x[i] * factor);
  }
}

// NaN if any of them is.
inline double largest_magnitude(const RealTensor& x, int64_t first, int64_t end) {
  double largest = 0;
  for (int64_t i = first; i < end && !std::isnan(largest); ++i)
    largest = std::max(std::abs(x[i]), largest);
  return largest;
}

// The largest magnitude of the group that a block of a row belongs to: the `tensor`, the `row` or
// the `block` alone. It remembers the last one.
class Groups {
 public:
  Groups(const RealTensor& x, int64_t k, std::string_view scaling, int64_t block)
      : x_(x), k_(k), scaling_(scaling), block_(block) {}

  double largest(int64_t row, int64_t block) {
    std::pair<int64_t, int64_t> range = {0, x_.size()};
    if (scaling_ == "row") range = {row * k_, (row + 1) * k_};
    if (scaling_ == "block")
      range = {(row * k_) + (block * block_), (row * k_) + std::min(k_, (block + 1) * block_)};
    if (range != last_range_) last_largest_ = largest_magnitude(x_, range.first, range.second);
    last_range_ = range;
    return last_largest_;
  }

 private:
  RealTensor x_;
  int64_t k_;
  std::string_view scaling_;
  int64_t block_;
  std::pair<int64_t, int64_t> last_range_ = {0, 0};
  double last_largest_ = 0;
};

// Where byte x of a row lies, in rows of `row_bytes`.
inline int64_t weight_byte(bool is_shuffled, int64_t row, int64_t x, int64_t row_bytes) {
  if (!is_shuffled) return (row * row_bytes) + x;
  return (row / 16 * 16 * row_bytes) + (x / 16 * 256) + (row % 16 * 16) + (x % 16);
}

enum class ScaleLayout : uint8_t { kPlain, kShuffled, k128x4 };

inline ScaleLayout scale_layout_of(const Problem& problem) {
  const std::string_view name = problem.option("scale_layout");
  if (name == "shuffled") return ScaleLayout::kShuffled;
  return name == "128x4" ? ScaleLayout::k128x4 : ScaleLayout::kPlain;
}

// Where scale g of row r lies, in rows of `columns` before any padding.
inline int64_t scale_byte(ScaleLayout layout, int64_t r, int64_t g, int64_t columns) {
  if (layout == ScaleLayout::kShuffled) {
    return (r / 32 * 32 * ((columns + 7) / 8 * 8)) + (g / 8 * 256) + (g % 4 * 64) + (r % 16 * 4) +
           (g / 4 % 2 * 2) + (r / 16 % 2);
  }
  if (layout == ScaleLayout::k128x4) {
    return (r / 128 * 128 * ((columns + 3) / 4 * 4)) + (g / 4 * 512) + (r % 32 * 16) +
           (r / 32 % 4 * 4) + (g % 4);
  }
  return (r * columns) + g;
}

// An FP4 matrix of `k` columns: the tensor `name`, and its scale bytes in `name`_scale.
class Fp4Tensor {
 public:
  Fp4Tensor(const Problem& problem, const std::string& name, int64_t k, int64_t block,
            bool is_shuffled)
      : k_(k),
        block_(block),
        is_shuffled_(is_shuffled),
        layout_(scale_layout_of(problem)),
        codes_(problem.tensor<uint8_t>(name)),
        scales_(problem.tensor<uint8_t>(name + "_scale")) {}

  // The padding gets NaN, which must reach no result.
  template <class DrawScale>
  void fill(int64_t rows, Random& random, DrawScale draw_scale) {
    for (uint8_t& pair : codes_) pair = static_cast<uint8_t>(random.bits());
    std::ranges::fill(scales_, 0xFF);
    for (int64_t i = 0; i < rows * (k_ / block_); ++i)
      scale(i / (k_ / block_), i % (k_ / block_)) = draw_scale();
  }

  template <class DecodeScale>
  void decode_row(int64_t row, std::span<double> values, DecodeScale decode_scale) const {
    for (int64_t start = 0; start < k_; start += block_) {
      const double unit = decode_scale(scale(row, start / block_));
      const uint8_t* pairs = &codes_[weight_byte(is_shuffled_, row, start / 2, k_ / 2)];
      for (int64_t l = 0; l < block_; ++l)
        values[start + l] = unit * decode_e2m1(pairs[l / 2] >> (l % 2 * 4));
    }
  }

 private:
  uint8_t& scale(int64_t row, int64_t group) const {
    return scales_[scale_byte(layout_, row, group, k_ / block_)];
  }

  int64_t k_;
  int64_t block_;
  bool is_shuffled_;
  ScaleLayout layout_;
  std::span<uint8_t> codes_;
  std::span<uint8_t> scales_;
};

// Unsigned 4-bit codes in the tensor `name`, with `name`_scale and the optional `name`_zero.
class Int4Tensor {
 public:
  Int4Tensor(const Problem& problem, const std::string& name, int64_t k)
      : problem_(problem),
        name_(name),
        k_(k),
        group_(problem.integer("group")),
        codes_(problem.tensor<uint8_t>(name)),
        zeros_(problem.tensor<uint8_t>(name + "_zero")),
        scales_(problem, name + "_scale") {}

  // An old GPTQ file's zero may be 16.
  template <class DrawScale>
  void fill(Random& random, DrawScale draw_scale) {
    for (uint8_t& pair : codes_) pair = static_cast<uint8_t>(random.bits());
    for (uint8_t& zero : zeros_) zero = static_cast<uint8_t>(random.between(0, 16));
    scales_.fill_with(random, draw_scale);
    if (scales_.size() % 3 == 1) problem_.leave_out(name_ + "_zero");
  }

  void decode_row(int64_t row, std::span<double> values) const {
    for (int64_t l = 0; l < k_; ++l) {
      const int64_t group = (row * ((k_ + group_ - 1) / group_)) + (l / group_);
      const int code = codes_[((row * k_) + l) / 2] >> (l % 2 * 4) & 15;
      values[l] = (code - (zeros_.empty() ? 8 : zeros_[group])) * scales_[group];
    }
  }

 private:
  Problem problem_;
  std::string name_;
  int64_t k_;
  int64_t group_;
  std::span<uint8_t> codes_;
  std::span<uint8_t> zeros_;
  RealTensor scales_;
};

}  // namespace pyhip_aot::reference
