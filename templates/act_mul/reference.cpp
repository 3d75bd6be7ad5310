// What act_mul must compute, in float64 on the CPU.
#include "../common/reference/gemm.hpp"
#include "../common/reference/quantised_rows.hpp"

namespace pyhip_aot::reference {
namespace {

class ActMul {
 public:
  explicit ActMul(const Problem& problem)
      : activation_(problem.option("activation")),
        inter_(problem.integer("inter")),
        is_gated_(problem.integer("gated") != 0),
        x_(problem, "x"),
        quantised_(problem, problem.integer("tokens"), inter_) {}

  // Wide enough to meet swiglu's limits.
  void make_inputs(Random& random) {
    x_.fill_normal(random, 3);
    quantised_.make_inputs();
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t at = is_gated_ ? (element / inter_ * 2 * inter_) + (element % inter_) : element;
    const double gate = x_[at];
    const double up = is_gated_ ? x_[at + inter_] : 1;
    if (activation_ == "gelu") {
      const double erf = std::erf(gate / std::sqrt(2.0));
      return {gate / 2 * (1 + erf) * up, std::abs(gate / 2 * up) * (1 + std::abs(erf))};
    }
    double value = activate(activation_, gate) * up;
    if (activation_ == "swiglu") {
      const double limited = std::min(gate, 7.0);
      value = limited / (1 + std::exp(-1.702 * limited)) * (std::clamp(up, -7.0, 7.0) + 1);
    }
    return {value, std::abs(value)};
  }

  Tolerance tolerance(std::string_view output) const {
    return quantised_.reviews(output) ? Tolerance{.reviewed = 1} : x_.usual_tolerance();
  }

  void review(std::string_view output) {
    quantised_.review(output, x_, [&](int64_t element) { return expect("y", element); });
  }

 private:
  std::string_view activation_;
  int64_t inter_;
  bool is_gated_;
  RealTensor x_;
  QuantisedRows quantised_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::ActMul)
