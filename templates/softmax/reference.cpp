// What softmax must compute, in float64 on the CPU.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class Softmax {
 public:
  explicit Softmax(const Problem& problem)
      : is_extreme_(problem.wants_exact()), cols_(problem.integer("cols")), x_(problem, "x") {}

  // The extreme inputs would overflow e^x, and their second row and every seventh value are -inf.
  void make_inputs(Random& random) {
    x_.fill_normal(random, 4, is_extreme_ ? 200 : 0);
    for (int64_t i = 0; is_extreme_ && i < x_.size(); ++i) {
      if (i % 7 == 3 || i / cols_ == 1) x_.set(i, -kInfinity);
    }
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    if (element / cols_ != row_) measure(element / cols_);
    const double value = largest_ == -kInfinity ? 0 : std::exp(x_[element] - largest_) / sum_;
    return {value, value};
  }

  Tolerance tolerance(std::string_view /*output*/) const { return x_.usual_tolerance(); }

 private:
  void measure(int64_t row) {
    row_ = row;
    largest_ = -kInfinity;
    for (int64_t c = 0; c < cols_; ++c) largest_ = std::max(largest_, x_[(row * cols_) + c]);
    sum_ = 0;
    for (int64_t c = 0; c < cols_; ++c) sum_ += std::exp(x_[(row * cols_) + c] - largest_);
  }

  bool is_extreme_;
  int64_t cols_;
  RealTensor x_;
  int64_t row_ = -1;
  double largest_ = 0;
  double sum_ = 0;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Softmax)
