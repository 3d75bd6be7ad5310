// What mla_cache must compute, in float64 on the CPU.
#include "../rope_cache/reference_codes.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kLatent = 512;
constexpr int64_t kRotary = 64;
constexpr int64_t kRow = kLatent + kRotary;

class MlaCache {
 public:
  explicit MlaCache(const Problem& problem)
      : heads_(problem.integer("heads")),
        eps_(problem.scalar("eps")),
        q_(problem, "q"),
        kv_(problem, "kv"),
        weight_(problem, "weight"),
        cos_sin_(problem, "cos_sin"),
        cache_(problem, "kv_cache"),
        scale_(problem, "kv_scale"),
        fp8_(problem.option("kv_dtype")),
        positions_(problem.tensor<int64_t>("positions")),
        slots_(problem.tensor<int64_t>("slots")) {}

  // Slots run down from the last, so they pass -1 if the cache is short. The second lies past it.
  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&q_, &kv_, &weight_, &cos_sin_, &cache_})
      tensor->fill_normal(random);
    scale_.fill_normal(random, 0.02, 0.1);
    if (scale_.size() > 0) {
      shorten(cos_sin_);
      for (int64_t row = 0; row < kv_.size(); row += kRow)
        fill_with_exact_rms(kv_, row, kLatent, random);
    }
    for (int64_t t = 0; t < std::ssize(slots_); ++t) {
      positions_[t] = random.between(-1, cos_sin_.size() / kRotary);
      slots_[t] = (cache_.size() / kRow) - (t == 1 ? 0 : t + 1);
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    if (output == "q_out") return turned(q_, element, element / kRotary / heads_);
    if (element / kRow != slot_) find_token(element / kRow);
    const bool is_written = token_ < std::ssize(slots_);
    const Expected value = is_written ? made(element % kRow) : Expected{cache_[element], 0};
    return scale_.size() == 0 ? value : code_of(value, is_written ? scale_[0] : 1, fp8_);
  }

  Tolerance tolerance(std::string_view output) const {
    return output == "kv_cache" && scale_.size() > 0 ? Tolerance{.exact = 1} : q_.usual_tolerance();
  }

 private:
  Expected made(int64_t channel) const {
    if (channel >= kLatent) return turned(kv_, (token_ * kRow) + channel, token_);
    Expected value;
    value.add(kv_[(token_ * kRow) + channel] / root_mean_square_ * weight_[channel]);
    return value;
  }

  Expected turned(const RealTensor& x, int64_t element, int64_t token) const {
    const int64_t position =
        std::clamp<int64_t>(positions_[token], 0, (cos_sin_.size() / kRotary) - 1);
    const int64_t cosine = (position * kRotary) + (element % kRotary / 2);
    Expected value;
    value.add(x[element] * cos_sin_[cosine]);
    value.add((element % 2 == 0 ? -1 : 1) * x[element ^ 1] * cos_sin_[cosine + (kRotary / 2)]);
    return value;
  }

  void find_token(int64_t slot) {
    slot_ = slot;
    token_ = std::ranges::find(slots_, slot) - slots_.begin();
    double squares = 0;
    for (int64_t c = 0; c < kLatent && token_ < std::ssize(slots_); ++c)
      squares += std::pow(kv_[(token_ * kRow) + c], 2);
    root_mean_square_ = std::sqrt((squares / kLatent) + eps_);
  }

  int64_t heads_;
  double eps_;
  RealTensor q_;
  RealTensor kv_;
  RealTensor weight_;
  RealTensor cos_sin_;
  RealTensor cache_;
  RealTensor scale_;
  E4m3 fp8_;
  std::span<int64_t> positions_;
  std::span<int64_t> slots_;
  int64_t slot_ = -1;
  int64_t token_ = 0;
  double root_mean_square_ = 1;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::MlaCache)
