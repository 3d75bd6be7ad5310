// What topk_softmax must compute, in float64 on the CPU.
#include "reference_ranking.hpp"

namespace pyhip_aot::reference {
namespace {

class TopkSoftmax {
 public:
  explicit TopkSoftmax(const Problem& problem)
      : has_ties_(problem.wants_exact()),
        renormalizes_(problem.integer("renormalize") != 0),
        experts_(problem.integer("experts")),
        topk_(problem.integer("topk")),
        logits_(problem, "logits") {}

  // With ties come zeros of both signs, and a second row of -inf.
  void make_inputs(Random& random) {
    logits_.fill_normal(random, 2);
    for (int64_t i = 0; has_ties_ && i < logits_.size(); ++i) {
      logits_.set(i, i / experts_ == 1 ? -kInfinity : std::trunc(logits_[i] / 2));
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    if (element / topk_ != token_) choose(element / topk_);
    const int64_t id = order_[element % topk_];
    if (output == "topk_ids") return {static_cast<double>(id), 0};
    const double weight = largest_ == -kInfinity ? 0 : std::exp(row_[id] - largest_) / sum_;
    return {weight, weight};
  }

  static Tolerance tolerance(std::string_view output) { return routing_tolerance(output); }

 private:
  void choose(int64_t token) {
    token_ = token;
    row_.resize(experts_);
    for (int64_t id = 0; id < experts_; ++id) row_[id] = logits_[(token * experts_) + id];
    order_ = ranking(row_);
    largest_ = row_[order_[0]];
    sum_ = 0;
    for (int64_t i = 0; i < (renormalizes_ ? topk_ : experts_); ++i) {
      sum_ += std::exp(row_[order_[i]] - largest_);
    }
  }

  bool has_ties_;
  bool renormalizes_;
  int64_t experts_;
  int64_t topk_;
  RealTensor logits_;
  int64_t token_ = -1;
  std::vector<double> row_;
  std::vector<int64_t> order_;
  double largest_ = 0;
  double sum_ = 0;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::TopkSoftmax)
