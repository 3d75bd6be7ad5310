// What conv_pointwise must compute, in float64 on the CPU.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class ConvPointwise {
 public:
  explicit ConvPointwise(const Problem& problem)
      : is_exact_(problem.wants_exact()),
        channels_(problem.integer("channels")),
        size_(channels_ / problem.integer("groups")),
        spatial_(problem.integer("spatial")),
        x_(problem, "x"),
        weight_(problem, "weight"),
        bias_(problem, "bias") {}

  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&x_, &weight_, &bias_}) tensor->fill(is_exact_, random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t channel = element / spatial_ % channels_;
    const int64_t first = element - (channel % size_ * spatial_);
    Expected sum;
    sum.add(bias_[channel]);
    for (int64_t i = 0; i < size_; ++i) {
      sum.add(weight_[(channel * size_) + i] * x_[first + (i * spatial_)]);
    }
    return sum;
  }

  Tolerance tolerance(std::string_view /*output*/) const { return x_.usual_tolerance(is_exact_); }

 private:
  bool is_exact_;
  int64_t channels_;
  int64_t size_;
  int64_t spatial_;
  RealTensor x_;
  RealTensor weight_;
  RealTensor bias_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::ConvPointwise)
