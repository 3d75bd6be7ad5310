// What topk_sigmoid must compute, in float64 on the CPU.
#include "../topk_softmax/reference_ranking.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr double kRoundingGap = 2e-6;
constexpr int kMostDraws = 100;

class TopkSigmoid {
 public:
  explicit TopkSigmoid(const Problem& problem)
      : has_ties_(problem.wants_exact()),
        experts_(problem.integer("experts")),
        topk_(problem.integer("topk")),
        groups_(problem.integer("groups")),
        topk_groups_(problem.integer("topk_groups")),
        routed_scale_(problem.scalar("routed_scale")),
        logits_(problem, "logits"),
        bias_(problem, "bias") {}

  // Ids must match exactly, so a row is drawn again if f32 could rank it differently.
  void make_inputs(Random& random) {
    for (int64_t id = 0; id < experts_; ++id) {
      bias_.set(id, has_ties_ ? (id % 3 == 0 ? 0.0625 : 0) : 0.1 * random.normal());
    }
    for (int64_t token = 0; token < logits_.size() / experts_; ++token) {
      for (int draws = 0; draws == 0 || is_close_; ++draws) {
        if (draws == kMostDraws) throw std::runtime_error("topk is too large to test exactly");
        for (int64_t id = 0; id < experts_; ++id) {
          const double logit = random.normal();
          logits_.set((token * experts_) + id,
                      has_ties_ ? std::max(std::floor(logit), 0.0) : logit);
        }
        choose(token);
      }
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    if (element / topk_ != token_) choose(element / topk_);
    const int64_t id = order_[element % topk_];
    if (output == "topk_ids") return {static_cast<double>(id), 0};
    double sum = 0;
    for (int64_t slot = 0; slot < topk_; ++slot) sum += sigmoid(order_[slot]);
    const double weight = sigmoid(id) / sum * routed_scale_;
    return {weight, std::abs(weight)};
  }

  static Tolerance tolerance(std::string_view output) { return routing_tolerance(output); }

 private:
  double sigmoid(int64_t id) const {
    return 1 / (1 + std::exp(-logits_[(token_ * experts_) + id]));
  }

  std::vector<int64_t> rank(const std::vector<double>& scores, int64_t kept) {
    std::vector<int64_t> order = ranking(scores);
    for (int64_t i = 0; i < kept && i + 1 < std::ssize(order); ++i) {
      const double gap = scores[order[i]] - scores[order[i + 1]];
      is_close_ |= gap > 0 && gap < kRoundingGap;
    }
    return order;
  }

  void choose(int64_t token) {
    token_ = token;
    is_close_ = false;
    std::vector<double> scores(experts_);
    for (int64_t id = 0; id < experts_; ++id) scores[id] = sigmoid(id) + bias_[id];
    if (topk_groups_ < groups_) drop_groups(scores);
    order_ = rank(scores, topk_);
  }

  void drop_groups(std::vector<double>& scores) {
    const int64_t size = experts_ / groups_;
    std::vector<double> sums(groups_);
    for (int64_t group = 0; group < groups_; ++group) {
      const std::vector<double> own(scores.begin() + (group * size),
                                    scores.begin() + ((group + 1) * size));
      const std::vector<int64_t> order = ranking(own);
      // Unlike pairs with equal sums, such as (a + bias, b) and (b + bias, a), may differ in f32.
      sums[group] = own[order[0]] + own[order[1]] + (1e-9 * own[order[0]]);
    }
    const std::vector<int64_t> order = rank(sums, topk_groups_);
    for (int64_t i = topk_groups_; i < groups_; ++i) {
      std::fill_n(scores.begin() + (order[i] * size), size, -kInfinity);
    }
  }

  bool has_ties_;
  int64_t experts_;
  int64_t topk_;
  int64_t groups_;
  int64_t topk_groups_;
  double routed_scale_;
  RealTensor logits_;
  RealTensor bias_;
  int64_t token_ = -1;
  bool is_close_ = false;
  std::vector<int64_t> order_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::TopkSigmoid)
