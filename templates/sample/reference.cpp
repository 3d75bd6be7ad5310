// Which tokens sample may choose, by sorting in float64. A test of the draws' distribution needs
// many rows of the same logits, and is in tests/kernels.
#include <numeric>

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

template <class T>
T at_or(std::span<T> tensor, int64_t row, T otherwise) {
  return tensor.empty() ? otherwise : tensor[row];
}

class Sample {
 public:
  explicit Sample(const Problem& problem)
      : problem_(problem),
        rows_(problem.integer("rows")),
        vocab_(problem.integer("vocab")),
        logits_(problem, "logits"),
        temperature_(problem.tensor<float>("temperature")),
        top_p_(problem.tensor<float>("top_p")),
        min_p_(problem.tensor<float>("min_p")),
        top_k_(problem.tensor<int32_t>("top_k")) {}

  // The rows take turns at every mix of filters. Exact inputs have many equals.
  void make_inputs(Random& random) {
    logits_.fill_with(random, [&] {
      if (random.between(0, 40) == 0) return random.between(0, 1) == 0 ? -kInfinity : kNan;
      return problem_.wants_exact() ? static_cast<double>(random.between(-3, 3))
                                    : 3 * random.normal();
    });
    const auto between = [&](int64_t low, int64_t high) {
      return static_cast<float>(random.between(low, high)) / 100;
    };
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t mix = (row + 3) % 9;
      temperature_[row] = mix == 8 ? 0 : between(30, 200);
      top_k_[row] = (mix & 1) != 0 ? static_cast<int32_t>(random.between(1, 60)) : 0;
      top_p_[row] = (mix & 2) != 0 ? between(5, 95) : 1;
      min_p_[row] = (mix & 4) != 0 ? between(1, 60) : 0;
      problem_.tensor<int32_t>("seeds")[row] = static_cast<int32_t>(random.bits());
      problem_.tensor<int32_t>("positions")[row] = static_cast<int32_t>(row);
    }
  }

  static Expected expect(std::string_view /*output*/, int64_t /*element*/) { return {}; }
  static Tolerance tolerance(std::string_view /*output*/) { return {.reviewed = 1}; }

  void review(std::string_view output) const {
    for (int64_t row = 0; row < rows_; ++row) {
      std::vector<double> logits(vocab_);
      for (int64_t i = 0; i < vocab_; ++i)
        logits[i] = std::fmax(logits_[(row * vocab_) + i], -kInfinity);
      const int32_t id = problem_.tensor<int32_t>("ids")[row];
      const char* fault = "is outside the vocabulary";
      if (id >= 0 && id < vocab_)
        fault =
            output == "ids" ? fault_of_choice(row, logits, id) : fault_of_logprob(row, logits, id);
      if (fault != nullptr)
        throw std::runtime_error("token " + std::to_string(id) + " of row " + std::to_string(row) +
                                 " " + fault);
    }
  }

 private:
  static constexpr double kSlack = 1e-4;

  const char* fault_of_choice(int64_t row, const std::vector<double>& logits, int32_t id) const {
    std::vector<int32_t> order(vocab_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int32_t i) { return logits[i]; });
    if (id == order[0]) return nullptr;
    const double temperature = at_or(temperature_, row, 0.0F);
    if (temperature == 0) return "is not the first of the largest";
    if (logits[id] == -kInfinity) return "is masked";
    const int64_t top_k = at_or(top_k_, row, 0);
    const double least = top_k > 0 && top_k < vocab_ ? logits[order[top_k - 1]] : -kInfinity;
    if (logits[id] < least) return "is not among the top_k";
    const auto weight = [&](int32_t i) {
      return std::exp((logits[i] - logits[order[0]]) / temperature);
    };
    double total = 0;
    double before = 0;
    for (const int32_t i : order) {
      if (i == id) before = total;
      if (logits[i] >= least) total += weight(i);
    }
    if (before / total >= at_or(top_p_, row, 1.0F) + kSlack) return "is not within top_p";
    return weight(id) < at_or(min_p_, row, 0.0F) * (1 - kSlack) ? "is under min_p" : nullptr;
  }

  const char* fault_of_logprob(int64_t row, const std::vector<double>& logits, int32_t id) const {
    const double found = problem_.tensor<float>("logprobs")[row];
    const double top = std::ranges::max(logits);
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit - top);
    const bool is_right = top == -kInfinity
                              ? found == top
                              : std::abs(found - (logits[id] - top - std::log(sum))) < kSlack;
    return is_right ? nullptr : "has a wrong log-probability";
  }

  Problem problem_;
  int64_t rows_;
  int64_t vocab_;
  RealTensor logits_;
  std::span<float> temperature_;
  std::span<float> top_p_;
  std::span<float> min_p_;
  std::span<int32_t> top_k_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Sample)
