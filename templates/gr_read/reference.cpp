// What gr_read must compute, in float64 but for the rounding of its low-rank values.
#include "../common/reference/formats.hpp"

namespace pyhip_aot::reference {
namespace {

class GrRead {
 public:
  explicit GrRead(const Problem& problem)
      : streams_(problem.integer("streams")),
        hidden_(problem.integer("hidden")),
        width_(streams_ * hidden_),
        x_(problem, "x"),
        down_(problem, "w_down"),
        up_(problem, "w_up"),
        low_(problem.integer("rank")) {}

  // The weights are large enough for the gates to differ widely.
  void make_inputs(Random& random) {
    x_.fill(false, random);
    down_.fill_normal(random,
                      static_cast<double>(streams_) / std::sqrt(static_cast<double>(width_)));
    up_.fill_normal(random, 2 / std::sqrt(static_cast<double>(low_.size())));
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    const int64_t token = element / hidden_;
    if (token != token_) project_down(token);
    Expected mean;
    for (int64_t column = element % hidden_; column < width_; column += hidden_) {
      double logit = 0;
      for (int64_t r = 0; r < std::ssize(low_); ++r)
        logit += up_[(column * std::ssize(low_)) + r] * low_[r];
      mean.add(x_[(token * width_) + column] / (1 + std::exp(-logit)) /
               static_cast<double>(streams_));
    }
    return mean;
  }

  static Tolerance tolerance(std::string_view /*output*/) {
    return {.norm = 6e-3, .row_norm = 3e-2};
  }

 private:
  void project_down(int64_t token) {
    token_ = token;
    for (int64_t r = 0; r < std::ssize(low_); ++r) {
      double sum = 0;
      for (int64_t l = 0; l < width_; ++l)
        sum += down_[(r * width_) + l] * x_[(token * width_) + l];
      sum /= static_cast<double>(streams_);
      low_[r] = kBf16.decode(kBf16.encode(sum / (1 + std::exp(-sum))));
    }
  }

  int64_t streams_;
  int64_t hidden_;
  int64_t width_;
  RealTensor x_;
  RealTensor down_;
  RealTensor up_;
  int64_t token_ = -1;
  std::vector<double> low_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::GrRead)
