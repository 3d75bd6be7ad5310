// What repetition_penalty must compute.
#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {
namespace {

class RepetitionPenalty {
 public:
  explicit RepetitionPenalty(const Problem& problem)
      : vocab_(problem.integer("vocab")),
        penalty_(problem.scalar("penalty")),
        logits_(problem, "logits"),
        ids_(problem.tensor<int32_t>("ids")),
        seen_(problem.tensor<uint8_t>("seen")) {}

  void make_inputs(Random& random) {
    logits_.fill_normal(random, 3);
    for (int32_t& id : ids_) id = static_cast<int32_t>(random.between(-1, vocab_));
    for (uint8_t& mark : seen_) mark = random.between(0, 3) == 0 ? 1 : 0;
  }

  Expected expect(std::string_view output, int64_t element) const {
    const double mark = ids_[element / vocab_] == element % vocab_ ? 1 : seen_[element];
    if (output == "seen") return {mark};
    const double logit = logits_[element];
    const double value = mark == 0 ? logit : logit * std::pow(penalty_, logit < 0 ? 1 : -1);
    return {value, std::abs(value)};
  }

  static Tolerance tolerance(std::string_view output) {
    return output == "seen" ? Tolerance{.exact = 1} : Tolerance{.norm = 1e-6, .terms = 0x1p-22};
  }

 private:
  int64_t vocab_;
  double penalty_;
  RealTensor logits_;
  std::span<int32_t> ids_;
  std::span<uint8_t> seen_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::RepetitionPenalty)
