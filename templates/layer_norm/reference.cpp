// What layer_norm must compute, in float64 on the CPU.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class LayerNorm {
 public:
  explicit LayerNorm(const Problem& problem)
      : has_large_mean_(problem.wants_exact()),
        cols_(problem.integer("cols")),
        eps_(problem.scalar("eps")),
        x_(problem, "x"),
        weight_(problem, "weight"),
        bias_(problem, "bias") {}

  void make_inputs(Random& random) {
    x_.fill_normal(random, 1, has_large_mean_ ? x_.by_dtype(100, 500, 1e4) : 0);
    weight_.fill_normal(random);
    bias_.fill_normal(random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    if (element / cols_ != row_) measure(element / cols_);
    const double weight = weight_[element % cols_] / deviation_;
    const double bias = bias_[element % cols_];
    return {((x_[element] - mean_) * weight) + bias,
            ((std::abs(x_[element]) + std::abs(mean_)) * std::abs(weight)) + std::abs(bias)};
  }

  Tolerance tolerance(std::string_view /*output*/) const { return x_.usual_tolerance(); }

 private:
  void measure(int64_t row) {
    row_ = row;
    double sum = 0;
    for (int64_t c = 0; c < cols_; ++c) sum += x_[(row * cols_) + c];
    mean_ = sum / static_cast<double>(cols_);
    double squares = 0;
    for (int64_t c = 0; c < cols_; ++c) squares += std::pow(x_[(row * cols_) + c] - mean_, 2);
    deviation_ = std::sqrt((squares / static_cast<double>(cols_)) + eps_);
  }

  bool has_large_mean_;
  int64_t cols_;
  double eps_;
  RealTensor x_;
  RealTensor weight_;
  RealTensor bias_;
  int64_t row_ = -1;
  double mean_ = 0;
  double deviation_ = 0;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::LayerNorm)
