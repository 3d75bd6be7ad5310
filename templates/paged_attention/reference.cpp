// What paged_attention must compute, in float64 on the CPU.
#include "../attention/reference_row.hpp"
#include "../attention/reference_scores.hpp"
#include "reference_pages.hpp"

namespace pyhip_aot::reference {
namespace {

// As a server's batch is: every sequence has a query while they last, and the rest go to prompts of
// at most `longest`, from the first sequence on.
void fill_mixed_starts(std::span<int32_t> starts, int64_t rows, int64_t longest) {
  const int64_t batch = std::ssize(starts) - 1;
  for (int64_t b = 0; b < batch; ++b) {
    const int64_t left = rows - starts[b];
    const int64_t wanted = std::max<int64_t>(left - (batch - 1 - b), 1);
    starts[b + 1] = starts[b] + static_cast<int32_t>(std::min({wanted, longest, left}));
  }
}

class PagedAttention {
 public:
  explicit PagedAttention(const Problem& problem)
      : problem_(problem),
        heads_(problem.integer("heads")),
        kv_heads_(problem.integer("kv_heads")),
        d_(problem.integer("d")),
        dv_(problem.integer("dv")),
        q_len_(problem.integer("q_len")),
        window_(problem.integer("window_left") < 0 ? INT32_MAX : problem.integer("window_left")),
        q_(problem, "q"),
        k_(problem, "k_cache"),
        v_(problem, "v_cache"),
        sinks_(problem, "sinks"),
        k_scale_(problem, "k_scale"),
        v_scale_(problem, "v_scale"),
        starts_(problem.tensor<int32_t>("cu_seqlens_q")),
        rules_(problem, true),
        table_(problem),
        layout_(problem, dv_) {}

  void make_inputs(Random& random) {
    q_.fill_normal(random, query_deviation(problem_));
    k_.fill_normal(random);
    fill_values(v_, problem_, random);
    fill_sinks(sinks_, random);
    k_scale_.fill_normal(random, 0.2, 0.9);
    v_scale_.fill_normal(random, 0.2, 0.9);
    rules_.make_inputs(random);
    if (!starts_.empty()) fill_mixed_starts(starts_, problem_.integer("total_q"), q_len_);
    const std::vector<bool> is_used = table_.fill(window_ + q_len_, random);
    for (int64_t slot = 0; slot < std::ssize(is_used); ++slot) {
      for (int64_t head = 0; !is_used[slot] && head < kv_heads_; ++head) {
        for (int64_t c = 0; c < d_; ++c) k_.set(layout_.key(slot, head, c), kNan);
        for (int64_t c = 0; c < dv_; ++c) v_.set(layout_.value(slot, head, c), kNan);
      }
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    const int64_t query = output == "lse" ? element : element / dv_;
    // A row of no sequence keeps the NaN that it was filled with.
    if (!starts_.empty() && query / heads_ >= starts_.back()) return {kNan, 0};
    if (query != query_) score(query);
    if (output == "lse") return row_.lse();
    const double scale = v_scale_.size() > 0 ? v_scale_[0] : 1;
    return row_.output(
        [&](int64_t slot) { return scale * v_[layout_.value(slot, kv_head_, element % dv_)]; });
  }

  Tolerance tolerance(std::string_view output) const { return AttentionRow::tolerance(output, q_); }

 private:
  void score(int64_t query) {
    query_ = query;
    kv_head_ = query % heads_ / (heads_ / kv_heads_);
    const int64_t token = query / heads_;
    const int64_t b = starts_.empty() ? token / q_len_ : sequence_of(starts_, token);
    const int64_t end = starts_.empty() ? (b + 1) * q_len_ : starts_[b + 1];
    const int64_t queries = starts_.empty() ? q_len_ : end - starts_[b];
    const ScoreRules::Query own = {
        b, token, query % heads_, table_.length(b) - (end - token), queries, table_.length(b)};
    const double scale = problem_.scalar("scale") * (k_scale_.size() > 0 ? k_scale_[0] : 1);
    row_.start(sinks_[query % heads_]);
    for (int64_t j = rules_.first_key(own); j <= rules_.last_key(own); ++j) {
      if (rules_.hides(own, j)) continue;
      const int64_t slot = table_.slot(b, j);
      double dot = 0;
      for (int64_t c = 0; c < d_; ++c) {
        dot += q_[(query * d_) + c] * k_[layout_.key(slot, kv_head_, c)];
      }
      row_.add_key(rules_.changed(scale * dot, own, j), slot);
    }
    row_.finish();
  }

  Problem problem_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t d_;
  int64_t dv_;
  int64_t q_len_;
  int64_t window_;
  RealTensor q_;
  RealTensor k_;
  RealTensor v_;
  RealTensor sinks_;
  RealTensor k_scale_;
  RealTensor v_scale_;
  std::span<int32_t> starts_;
  ScoreRules rules_;
  PageTable table_;
  CacheLayout layout_;
  int64_t query_ = -1;
  int64_t kv_head_ = 0;
  AttentionRow row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::PagedAttention)
