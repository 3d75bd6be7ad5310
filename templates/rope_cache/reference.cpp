// What rope_cache must compute, in float64 on the CPU.
#include "../paged_attention/reference_pages.hpp"
#include "reference_codes.hpp"

namespace pyhip_aot::reference {
namespace {

class RopeCache {
 public:
  explicit RopeCache(const Problem& problem)
      : problem_(problem),
        heads_(problem.integer("heads")),
        kv_heads_(problem.integer("kv_heads")),
        d_(problem.integer("d")),
        rotary_dim_(problem.integer("rotary_dim")),
        turns_pairs_(problem.option("style") == "pairs"),
        fp8_(problem.option("kv_dtype")),
        qkv_(problem, "qkv"),
        cos_sin_(problem, "cos_sin"),
        k_(problem, "k_cache"),
        v_(problem, "v_cache"),
        k_scale_(problem, "k_scale"),
        v_scale_(problem, "v_scale"),
        q_norm_(problem, "q_norm"),
        k_norm_(problem, "k_norm"),
        positions_(problem.tensor<int64_t>("positions")),
        slots_(problem.tensor<int64_t>("slots")) {}

  // The second token, and any that the cache has no room for, skip it.
  void make_inputs(Random& random) {
    for (RealTensor* tensor : {&qkv_, &k_, &v_}) tensor->fill_normal(random);
    cos_sin_.fill_normal(random, 0.5);
    if (is_fp8()) shorten(cos_sin_);
    make_norms(random);
    k_scale_.fill_normal(random, 0.02, 0.1);
    v_scale_.fill_normal(random, 0.02, 0.1);
    const std::vector<int32_t> order = shuffled_numbers(k_.size() / kv_heads_ / d_, random);
    for (int64_t& position : positions_)
      position = random.between(0, problem_.integer("max_position") - 1);
    for (int64_t t = 0; t < std::ssize(slots_); ++t)
      slots_[t] = t == 1 || t >= std::ssize(order) ? -1 : order[t];
  }

  Expected expect(std::string_view output, int64_t element) {
    if (output == "q") return made(element / (heads_ * d_), element / d_ % heads_, element % d_);
    const bool is_key = output.starts_with('k');
    if (output == "k" || output == "v") {
      const int64_t head = heads_ + (is_key ? 0 : kv_heads_) + (element / d_ % kv_heads_);
      return made(element / d_ / kv_heads_, head, element % d_);
    }
    if (writes_.empty()) list_writes(is_key);
    const auto write = std::lower_bound(writes_.begin(), writes_.end(), element,
                                        [](const Write& w, int64_t at) { return w.element < at; });
    Expected value = {(is_key ? k_ : v_)[element], 0};
    double scale = 1;
    if (write != writes_.end() && write->element == element) {
      const int64_t head = heads_ + (is_key ? 0 : kv_heads_) + (write->source / d_ % kv_heads_);
      value = made(write->source / d_ / kv_heads_, head, write->source % d_);
      if (is_fp8()) scale = (is_key ? k_scale_ : v_scale_)[0];
    }
    return is_fp8() ? code_of(value, scale, fp8_) : value;
  }

  Tolerance tolerance(std::string_view output) const {
    return output != "q" && is_fp8() ? Tolerance{.exact = 1} : qkv_.usual_tolerance();
  }

 private:
  struct Write {
    int64_t element;
    int64_t source;  // counted over [token, kv head, channel]
  };

  bool is_fp8() const { return k_scale_.size() > 0; }

  // The inputs that are timed have no norms.
  void make_norms(Random& random) {
    if (!problem_.wants_exact()) {
      problem_.leave_out("q_norm");
      problem_.leave_out("k_norm");
      return;
    }
    for (RealTensor* weights : {&q_norm_, &k_norm_})
      weights->fill_with(
          random, [&] { return static_cast<double>((2 * random.between(-24, 24)) + 1) / 32; });
    for (int64_t head = 0; is_fp8() && head < qkv_.size() / d_; ++head) {
      const int64_t own = head % (heads_ + (2 * kv_heads_)) - heads_;
      if (own >= 0 && own < kv_heads_) fill_with_exact_rms(qkv_, head * d_, d_, random);
    }
  }

  double normalised(int64_t first, int64_t c, const RealTensor& weights) const {
    if (weights.size() == 0) return qkv_[first + c];
    double squares = 0;
    for (int64_t i = 0; i < d_; ++i) squares += std::pow(qkv_[first + i], 2);
    const double weight = weights[c] + static_cast<double>(problem_.integer("gemma"));
    return qkv_[first + c] /
           std::sqrt((squares / static_cast<double>(d_)) + problem_.scalar("eps")) * weight;
  }

  void list_writes(bool is_key) {
    const CacheLayout layout(problem_, d_);
    for (int64_t i = 0; i < std::ssize(slots_) * kv_heads_ * d_; ++i) {
      const int64_t slot = slots_[i / d_ / kv_heads_];
      const int64_t head = i / d_ % kv_heads_;
      if (slot < 0) continue;
      writes_.push_back(
          {is_key ? layout.key(slot, head, i % d_) : layout.value(slot, head, i % d_), i});
    }
    std::sort(writes_.begin(), writes_.end(),
              [](auto& a, auto& b) { return a.element < b.element; });
  }

  // `head` counts through q, k and v.
  Expected made(int64_t token, int64_t head, int64_t c) const {
    const int64_t first = ((token * (heads_ + (2 * kv_heads_))) + head) * d_;
    Expected result;
    const bool is_value = head >= heads_ + kv_heads_;
    const auto x = [&](int64_t channel) {
      return is_value ? qkv_[first + channel]
                      : normalised(first, channel, head < heads_ ? q_norm_ : k_norm_);
    };
    if (is_value || c >= rotary_dim_) {
      result.add(x(c));
      return result;
    }
    const int64_t half = rotary_dim_ / 2;
    const int64_t pair = turns_pairs_ ? c / 2 : c % half;
    const int64_t real = turns_pairs_ ? 2 * pair : pair;
    const int64_t imaginary = turns_pairs_ ? real + 1 : real + half;
    const double cosine = cos_sin_[(positions_[token] * rotary_dim_) + pair];
    const double sine = cos_sin_[(positions_[token] * rotary_dim_) + half + pair];
    result.add(x(c) * cosine);
    result.add(c == real ? -x(imaginary) * sine : x(real) * sine);
    return result;
  }

  Problem problem_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t d_;
  int64_t rotary_dim_;
  bool turns_pairs_;
  E4m3 fp8_;
  RealTensor qkv_;
  RealTensor cos_sin_;
  RealTensor k_;
  RealTensor v_;
  RealTensor k_scale_;
  RealTensor v_scale_;
  RealTensor q_norm_;
  RealTensor k_norm_;
  std::span<int64_t> positions_;
  std::span<int64_t> slots_;
  std::vector<Write> writes_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::RopeCache)
