// For references: a tensor of any floating-point dtype, read and written as doubles.
#pragma once

#include "pyhip_aot/reference.hpp"

namespace pyhip_aot::reference {

class RealTensor {
 public:
  RealTensor(const Problem& problem, std::string_view name)
      : dtype_(problem.dtype(name)),
        is_f32_(dtype_ == "f32"),
        half_(dtype_ == "bf16" ? kBf16 : kFp16),
        data_(problem.tensor<char>(name).data()),
        size_(std::ssize(problem.tensor<char>(name))) {}

  int64_t size() const { return size_; }

  double operator[](int64_t index) const {
    return is_f32_ ? items<float>()[index] : half_.decode(items<uint16_t>()[index]);
  }

  void set(int64_t index, double value) {
    if (is_f32_) {
      items<float>()[index] = static_cast<float>(value);
    } else {
      items<uint16_t>()[index] = half_.encode(value);
    }
  }

  double rounded(double value) const {
    return is_f32_ ? static_cast<float>(value) : half_.decode(half_.encode(value));
  }

  // Whichever of the three goes with the dtype.
  double by_dtype(double bf16, double fp16, double f32) const {
    if (is_f32_) return f32;
    return dtype_ == "bf16" ? bf16 : fp16;
  }

  void fill_normal(Random& random, double deviation = 1, double mean = 0) {
    const int64_t drawn = std::min(size_, kPool);
    for (int64_t i = 0; i < drawn; ++i) set(i, mean + (deviation * random.normal()));
    if (is_f32_) {
      fill_from_pool<float>(random);
    } else {
      fill_from_pool<uint16_t>(random);
    }
  }

 private:
  static constexpr int64_t kPool = 1 << 12;

  template <class T>
  T* items() const {
    return reinterpret_cast<T*>(data_);
  }

  // Drawing from the first elements is several times quicker than rounding each number.
  template <class T>
  void fill_from_pool(Random& random) {
    uint64_t bits = 0;
    for (int64_t i = kPool; i < size_; ++i, bits >>= 12) {
      if (i % 4 == 0) bits = random.bits();
      items<T>()[i] = items<T>()[bits % kPool];
    }
  }

  std::string_view dtype_;
  bool is_f32_;
  HalfFormat half_;
  char* data_;
  int64_t size_;
};

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

}  // namespace pyhip_aot::reference
