// What act_mul must compute, in float64 on the CPU.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class ActMul {
 public:
  explicit ActMul(const Problem& problem)
      : activation_(problem.option("activation")),
        inter_(problem.integer("inter")),
        x_(problem, "x") {}

  // Wide enough to meet swiglu's limits.
  void make_inputs(Random& random) { x_.fill_normal(random, 3); }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t at = (element / inter_ * 2 * inter_) + (element % inter_);
    const double gate = x_[at];
    const double up = x_[at + inter_];
    if (activation_ == "gelu") {
      const double erf = std::erf(gate / std::sqrt(2.0));
      return {gate / 2 * (1 + erf) * up, std::abs(gate / 2 * up) * (1 + std::abs(erf))};
    }
    double value = gate / (1 + std::exp(-gate)) * up;
    if (activation_ == "swiglu") {
      const double limited = std::min(gate, 7.0);
      value = limited / (1 + std::exp(-1.702 * limited)) * (std::clamp(up, -7.0, 7.0) + 1);
    }
    return {value, std::abs(value)};
  }

  Tolerance tolerance(std::string_view /*output*/) const { return x_.usual_tolerance(); }

 private:
  std::string_view activation_;
  int64_t inter_;
  RealTensor x_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::ActMul)
