// What paged_attention must compute, in float64 on the CPU.
#include "../attention/reference_row.hpp"
#include "reference_pages.hpp"

namespace pyhip_aot::reference {
namespace {

class PagedAttention {
 public:
  explicit PagedAttention(const Problem& problem)
      : problem_(problem),
        heads_(problem.integer("heads")),
        kv_heads_(problem.integer("kv_heads")),
        d_(problem.integer("d")),
        q_len_(problem.integer("q_len")),
        window_(problem.integer("window_left") < 0 ? INT32_MAX : problem.integer("window_left")),
        q_(problem, "q"),
        k_(problem, "k_cache"),
        v_(problem, "v_cache"),
        sinks_(problem, "sinks"),
        k_scale_(problem, "k_scale"),
        v_scale_(problem, "v_scale"),
        table_(problem),
        layout_(problem) {}

  void make_inputs(Random& random) {
    q_.fill_normal(random, query_deviation(problem_));
    k_.fill_normal(random);
    fill_values(v_, problem_, random);
    fill_sinks(sinks_, random);
    k_scale_.fill_normal(random, 0.2, 0.9);
    v_scale_.fill_normal(random, 0.2, 0.9);
    const std::vector<bool> is_used = table_.fill(window_ + q_len_, random);
    for (int64_t slot = 0; slot < std::ssize(is_used); ++slot) {
      for (int64_t i = 0; !is_used[slot] && i < kv_heads_ * d_; ++i) {
        k_.set(layout_.key(slot, i / d_, i % d_), kNan);
        v_.set(layout_.value(slot, i / d_, i % d_), kNan);
      }
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    const int64_t query = output == "lse" ? element : element / d_;
    if (query != query_) score(query);
    if (output == "lse") return row_.lse();
    const double scale = v_scale_.size() > 0 ? v_scale_[0] : 1;
    return row_.output(
        [&](int64_t slot) { return scale * v_[layout_.value(slot, kv_head_, element % d_)]; });
  }

  Tolerance tolerance(std::string_view output) const { return AttentionRow::tolerance(output, q_); }

 private:
  void score(int64_t query) {
    query_ = query;
    kv_head_ = query % heads_ / (heads_ / kv_heads_);
    const int64_t token = query / heads_;
    const int64_t b = token / q_len_;
    const int64_t p = table_.length(b) - q_len_ + (token % q_len_);
    const double scale = problem_.scalar("scale") * (k_scale_.size() > 0 ? k_scale_[0] : 1);
    row_.start(sinks_[query % heads_]);
    for (int64_t j = std::max<int64_t>(p - window_, 0); j <= p; ++j) {
      const int64_t slot = table_.slot(b, j);
      double dot = 0;
      for (int64_t c = 0; c < d_; ++c) {
        dot += q_[(query * d_) + c] * k_[layout_.key(slot, kv_head_, c)];
      }
      row_.add_key(scale * dot, slot);
    }
    row_.finish();
  }

  Problem problem_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t d_;
  int64_t q_len_;
  int64_t window_;
  RealTensor q_;
  RealTensor k_;
  RealTensor v_;
  RealTensor sinks_;
  RealTensor k_scale_;
  RealTensor v_scale_;
  PageTable table_;
  CacheLayout layout_;
  int64_t query_ = -1;
  int64_t kv_head_ = 0;
  AttentionRow row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::PagedAttention)
