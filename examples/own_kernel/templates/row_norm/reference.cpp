// What `pyhip-aot test` and `tune` hold the kernel against.
#include <cmath>
#include <pyhip_aot/reference.hpp>

namespace {

using namespace pyhip_aot::reference;

class RowNorm {
 public:
  explicit RowNorm(const Problem& problem)
      : x_(problem.tensor<float>("x")),
        cols_(problem.integer("cols")),
        eps_(problem.scalar("eps")) {}

  void make_inputs(Random& random) {
    for (float& x : x_) x = static_cast<float>(random.normal());
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    if (element / cols_ != row_) {
      row_ = element / cols_;
      double sum = 0;
      for (const double x : x_.subspan(row_ * cols_, cols_)) sum += x * x;
      scale_ = 1 / std::sqrt(sum / cols_ + eps_);
    }
    Expected y;
    y.add(scale_ * x_[element]);
    return y;
  }

  Tolerance tolerance(std::string_view /*output*/) const {
    return {.norm = 1e-5, .terms = 1e-5, .exact = 0};
  }

 private:
  std::span<float> x_;
  int64_t cols_;
  double eps_;
  int64_t row_ = -1;  // the one that scale_ is for
  double scale_ = 0;
};

}  // namespace

PYHIP_AOT_REFERENCE(RowNorm)
