// What gemv must compute, in float64.
#include <optional>

#include "../common/reference/gemm.hpp"

namespace pyhip_aot::reference {
namespace {

class Gemv {
 public:
  explicit Gemv(const Problem& problem)
      : n_(problem.integer("n")),
        k_(problem.integer("k")),
        is_gated_(problem.integer("gated") != 0),
        has_norm_(problem.integer("norm") != 0),
        activation_(problem.option("activation")),
        is_exact_(problem.wants_exact() && !has_norm_ && !is_gated_ && activation_ == "none"),
        offset_(problem.integer("gemma") != 0 ? 1 : 0),
        eps_(problem.scalar("eps")),
        a_(problem, "a"),
        b_(problem, "b"),
        bias_(problem, "bias"),
        gains_(problem, "norm_weight"),
        residual_(problem, "residual"),
        a_row_(k_),
        b_row_(k_) {
    if (problem.option("quant") == "int4") codes_.emplace(problem, "b", k_);
  }

  // Sums are near 1, so that the terms after them and the activations' bends all show.
  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&a_, &bias_, &gains_, &residual_}) tensor->fill(is_exact_, random);
    const double deviation = 2 / std::sqrt(static_cast<double>(k_) + 1);
    const auto draw = [&] {
      return is_exact_ ? static_cast<double>(random.between(-3, 3)) : deviation * random.normal();
    };
    if (codes_) return codes_->fill(random, [&] { return draw() / 8; });
    b_.fill_with(random, draw);
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    if (row_number_ != element / n_) read_row_of_a(element / n_);
    const Expected gate = product(element % n_);
    Expected result = {activate(activation_, gate.value), gate.magnitude};
    if (activation_ == "relu2") result.magnitude *= 1 + (2 * std::abs(gate.value));
    if (is_gated_) {
      Expected up = product(n_ + (element % n_));
      if (activation_ == "swiglu") {
        const double limited = std::min(gate.value, 7.0);
        result.value = limited / (1 + std::exp(-1.702 * limited));
        up.value = std::clamp(up.value, -7.0, 7.0) + 1;
      }
      result = {result.value * up.value,
                (result.magnitude * std::abs(up.value)) + (up.magnitude * std::abs(result.value))};
    }
    if (residual_.size() > 0) result.add(residual_[element]);
    return result;
  }

  Tolerance tolerance(std::string_view /*output*/) const { return a_.usual_tolerance(is_exact_); }

 private:
  void read_row_of_a(int64_t row) {
    row_number_ = row;
    double squares = 0;
    for (int64_t l = 0; l < k_; ++l) {
      a_row_[l] = a_[(row * k_) + l];
      squares += a_row_[l] * a_row_[l];
    }
    for (int64_t l = 0; has_norm_ && l < k_; ++l)
      a_row_[l] *= (gains_[l] + offset_) / std::sqrt((squares / static_cast<double>(k_)) + eps_);
  }

  Expected product(int64_t row) {
    if (codes_) codes_->decode_row(row, b_row_);
    Expected sum;
    for (int64_t l = 0; l < k_; ++l) sum.add(a_row_[l] * (codes_ ? b_row_[l] : b_[(row * k_) + l]));
    if (bias_.size() > 0) sum.add(bias_[row]);
    return sum;
  }

  int64_t n_;
  int64_t k_;
  bool is_gated_;
  bool has_norm_;
  std::string_view activation_;
  bool is_exact_;
  double offset_;
  double eps_;
  RealTensor a_;
  RealTensor b_;
  std::optional<Int4Tensor> codes_;
  RealTensor bias_;
  RealTensor gains_;
  RealTensor residual_;
  int64_t row_number_ = -1;
  std::vector<double> a_row_;
  std::vector<double> b_row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Gemv)
