// For references: a tensor of any floating-point dtype, read and written as doubles.
#pragma once

#include "pyhip_aot/reference.hpp"
#include "pyhip_aot/reference_fp8.hpp"

namespace pyhip_aot::reference {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

class RealTensor {
 public:
  RealTensor(const Problem& problem, std::string_view name)
      : dtype_(problem.dtype(name)),
        bytes_(dtype_ == "f32" ? 4 : (dtype_.starts_with("e4m3") ? 1 : 2)),
        half_(dtype_ == "bf16" ? kBf16 : kFp16),
        fp8_(bytes_ == 1 ? &fp8_named(dtype_) : nullptr),
        data_(problem.tensor<char>(name).data()),
        size_(std::ssize(problem.tensor<char>(name))) {}

  int64_t size() const { return size_; }

  double operator[](int64_t index) const {
    if (bytes_ == 2) return half_.decode(items<uint16_t>()[index]);
    return bytes_ == 4 ? items<float>()[index] : fp8_->decode(items<uint8_t>()[index]);
  }

  void set(int64_t index, double value) {
    if (bytes_ == 1) items<uint8_t>()[index] = fp8_->encode(value);
    if (bytes_ == 2) items<uint16_t>()[index] = half_.encode(value);
    if (bytes_ == 4) items<float>()[index] = static_cast<float>(value);
  }

  double rounded(double value) const {
    if (bytes_ == 2) return half_.decode(half_.encode(value));
    return bytes_ == 4 ? static_cast<float>(value) : fp8_->decode(fp8_->encode(value));
  }

  // Whichever of the three goes with the dtype.
  double by_dtype(double bf16, double fp16, double f32) const {
    if (bytes_ == 4) return f32;
    return dtype_ == "bf16" ? bf16 : fp16;
  }

  // Of a result that is worked out in f32 and rounded once.
  Tolerance usual_tolerance(bool exact = false) const {
    return {.norm = by_dtype(4e-3, 6e-4, 1e-4), .terms = 0x1p-16, .exact = exact ? 1 : 0};
  }

  // Most elements are copies of the first ones, which is several times quicker than rounding each.
  template <class Draw>
  void fill_with(Random& random, const Draw& draw) {
    for (int64_t i = 0; i < std::min(size_, kPool); ++i) set(i, draw());
    fill_from_pool(random);
  }

  void fill_normal(Random& random, double deviation = 1, double mean = 0) {
    fill_with(random, [&] { return mean + (deviation * random.normal()); });
  }

  // With N(0, 1), or with integers from -3 to 3 where exact arithmetic is wanted.
  void fill(bool exact, Random& random) {
    if (!exact) return fill_normal(random);
    fill_with(random, [&] { return static_cast<double>(random.between(-3, 3)); });
  }

 private:
  static constexpr int64_t kPool = 1 << 12;

  static const E4m3& fp8_named(std::string_view dtype) {
    static const E4m3 ocp("e4m3fn");
    static const E4m3 fnuz("e4m3fnuz");
    return dtype == "e4m3fn" ? ocp : fnuz;
  }

  template <class T>
  T* items() const {
    return reinterpret_cast<T*>(data_);
  }

  void fill_from_pool(Random& random) {
    uint64_t bits = 0;
    for (int64_t i = kPool; i < size_; ++i, bits >>= 12) {
      if (i % 4 == 0) bits = random.bits();
      if (bytes_ == 1) items<uint8_t>()[i] = items<uint8_t>()[bits % kPool];
      if (bytes_ == 2) items<uint16_t>()[i] = items<uint16_t>()[bits % kPool];
      if (bytes_ == 4) items<float>()[i] = items<float>()[bits % kPool];
    }
  }

  std::string_view dtype_;
  int bytes_;
  HalfFormat half_;
  const E4m3* fp8_;
  char* data_;
  int64_t size_;
};

}  // namespace pyhip_aot::reference
