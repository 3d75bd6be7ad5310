// What rms_norm must compute, in float64 on the CPU.
#include "../common/reference/quantised_rows.hpp"

namespace pyhip_aot::reference {
namespace {

class RmsNorm {
 public:
  explicit RmsNorm(const Problem& problem)
      : cols_(problem.integer("cols")),
        eps_(problem.scalar("eps")),
        offset_(static_cast<double>(problem.integer("gemma"))),
        x_(problem, "x"),
        weight_(problem, "weight"),
        residual_(problem, "residual"),
        quantised_(problem, problem.integer("rows"), cols_) {}

  void make_inputs(Random& random) {
    x_.fill_normal(random);
    weight_.fill_normal(random);
    residual_.fill_normal(random, 2);
    quantised_.make_inputs();
  }

  Expected expect(std::string_view output, int64_t element) {
    if (output == "residual_out") return {z(element), 0};
    if (element / cols_ != row_) {
      row_ = element / cols_;
      double squares = 0;
      for (int64_t c = 0; c < cols_; ++c) squares += std::pow(z((row_ * cols_) + c), 2);
      root_ = std::sqrt((squares / static_cast<double>(cols_)) + eps_);
    }
    const double value = z(element) / root_ * (offset_ + weight_[element % cols_]);
    return {value, std::abs(value)};
  }

  Tolerance tolerance(std::string_view output) const {
    if (quantised_.reviews(output)) return {.reviewed = 1};
    return output == "y" ? x_.usual_tolerance() : Tolerance{.exact = 1};
  }

  void review(std::string_view output) {
    quantised_.review(output, x_, [&](int64_t element) { return expect("y", element); });
  }

 private:
  double z(int64_t element) const {
    if (residual_.size() == 0) return x_[element];
    return x_.rounded(static_cast<float>(x_[element] + residual_[element]));
  }

  int64_t cols_;
  double eps_;
  double offset_;
  RealTensor x_;
  RealTensor weight_;
  RealTensor residual_;
  QuantisedRows quantised_;
  int64_t row_ = -1;
  double root_ = 0;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::RmsNorm)
