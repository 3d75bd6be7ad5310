// What conv_depthwise must compute, in float64 on the CPU.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

struct Axis {
  int64_t extent;
  int64_t taps;
  int64_t pad;

  Axis(const Problem& problem, const char* name, const char* taps_name, const char* pad_name)
      : extent(problem.integer(name)),
        taps(problem.integer(taps_name)),
        pad(problem.integer(pad_name)) {}

  // Takes this axis off the end of an output's number, and gives its first input.
  int64_t take_from(int64_t& element) const {
    const int64_t outputs = extent + (2 * pad) - taps + 1;
    const int64_t own = element % outputs;
    element /= outputs;
    return own - pad;
  }

  bool has(int64_t index) const { return index >= 0 && index < extent; }
};

class ConvDepthwise {
 public:
  explicit ConvDepthwise(const Problem& problem)
      : is_exact_(problem.wants_exact()),
        d_(problem, "depth", "kd", "pad_d"),
        h_(problem, "height", "kh", "pad_h"),
        w_(problem, "width", "kw", "pad_w"),
        x_(problem, "x"),
        weight_(problem, "weight"),
        bias_(problem, "bias") {}

  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&x_, &weight_, &bias_}) tensor->fill(is_exact_, random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) const {
    const int64_t column = w_.take_from(element);
    const int64_t row = h_.take_from(element);
    const int64_t slice = d_.take_from(element);
    const int64_t channel = element % bias_.size();
    const int64_t taps = d_.taps * h_.taps * w_.taps;
    Expected sum;
    sum.add(bias_[channel]);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t z = slice + (tap / w_.taps / h_.taps);
      const int64_t r = row + (tap / w_.taps % h_.taps);
      const int64_t s = column + (tap % w_.taps);
      if (!d_.has(z) || !h_.has(r) || !w_.has(s)) continue;
      const int64_t line = (((element * d_.extent) + z) * h_.extent) + r;
      sum.add(weight_[(channel * taps) + tap] * x_[(line * w_.extent) + s]);
    }
    return sum;
  }

  Tolerance tolerance(std::string_view /*output*/) const { return x_.usual_tolerance(is_exact_); }

 private:
  bool is_exact_;
  Axis d_;
  Axis h_;
  Axis w_;
  RealTensor x_;
  RealTensor weight_;
  RealTensor bias_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::ConvDepthwise)
