// The reference of any GEMM, in float64. `Operands` says what the op's inputs mean:
//
//   Operands(problem), make_inputs(random)
//   decode_a(batch, i, values), decode_b(batch, j, values)    one row, with its scales applied
//   out_dtype, is_exact, is_fp8
#pragma once

#include <numbers>

#include "formats.hpp"

namespace pyhip_aot::reference {

inline void fill_codes(std::span<uint8_t> codes, const E4m3& format, bool is_exact,
                       Random& random) {
  std::array<uint8_t, 256> pool = {};
  for (uint8_t& code : pool)
    code = format.encode(is_exact ? static_cast<double>(random.between(-2, 2)) : random.normal());
  for (uint8_t& code : codes) code = pool[random.bits() % pool.size()];
}

inline double activate(std::string_view activation, double x) {
  if (activation == "relu") return x < 0 ? 0 : x;
  if (activation == "relu2") return x < 0 ? 0 : x * x;
  if (activation == "silu") return x / (1 + std::exp(-x));
  if (activation == "gelu") return x / 2 * std::erfc(-x / std::numbers::sqrt2);
  if (activation != "gelu_tanh") return x;
  return x / (1 + std::exp(-2 * std::sqrt(2 / std::numbers::pi) * (x + (0.044715 * x * x * x))));
}

template <class Operands>
class GemmReference {
 public:
  explicit GemmReference(const Problem& problem)
      : operands_(problem),
        m_(problem.integer("m")),
        n_(problem.integer("n")),
        activation_(problem.option("activation")),
        bias_(problem, "bias"),
        a_row_(problem.integer("k")),
        b_row_(a_row_.size()) {}

  void make_inputs(Random& random) {
    operands_.make_inputs(random);
    bias_.fill(operands_.is_exact, random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    const int64_t batch = element / n_ / m_;
    const int64_t j = element % n_;
    if (row_number_ != element / n_) operands_.decode_a(batch, element / n_ % m_, a_row_);
    row_number_ = element / n_;
    operands_.decode_b(batch, j, b_row_);
    Expected sum;
    for (size_t l = 0; l < a_row_.size(); ++l) sum.add(a_row_[l] * b_row_[l]);
    if (bias_.size() > 0) sum.add(bias_[(batch * n_) + j]);
    return {activate(activation_, sum.value), sum.magnitude};
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    const bool is_fp8 = operands_.is_fp8;
    double norm = 4e-3;
    if (operands_.out_dtype == "fp16") norm = is_fp8 ? 1.5e-3 : 6e-4;
    if (operands_.out_dtype == "f32") norm = is_fp8 ? 1e-3 : 1e-4;
    const bool is_exact = operands_.is_exact && (activation_ == "none" || activation_ == "relu");
    const double terms = is_fp8 ? 0x1p-11 : 0x1p-16;
    // Tensor cores that keep 14 bits of a sum lose up to one of them for each 32 of k.
    if constexpr (requires { operands_.has_fast_sums; }) {
      const double lost = 0x1p-19 * static_cast<double>(a_row_.size());
      if (operands_.has_fast_sums) return {.norm = norm + lost, .terms = terms + (lost / 8)};
    }
    return {.norm = norm, .terms = terms, .exact = is_exact ? 1 : 0};
  }

 private:
  Operands operands_;
  int64_t m_;
  int64_t n_;
  std::string_view activation_;
  RealTensor bias_;
  int64_t row_number_ = -1;
  std::vector<double> a_row_;
  std::vector<double> b_row_;
};

}  // namespace pyhip_aot::reference
