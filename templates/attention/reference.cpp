// What attention must compute, in float64 on the CPU.
#include "reference_row.hpp"
#include "reference_scores.hpp"

namespace pyhip_aot::reference {
namespace {

class Attention {
 public:
  explicit Attention(const Problem& problem)
      : problem_(problem),
        heads_(problem.integer("heads")),
        kv_heads_(problem.integer("kv_heads")),
        d_(problem.integer("d")),
        dv_(problem.integer("dv")),
        q_(problem, "q"),
        k_(problem, "k"),
        v_(problem, "v"),
        sinks_(problem, "sinks"),
        q_scale_(problem, "q_scale"),
        k_scale_(problem, "k_scale"),
        v_scale_(problem, "v_scale"),
        q_starts_(problem.tensor<int32_t>("cu_seqlens_q")),
        k_starts_(problem.tensor<int32_t>("cu_seqlens_k")),
        rules_(problem, problem.integer("causal") != 0) {}

  void make_inputs(Random& random) {
    q_.fill_normal(random, query_deviation(problem_));
    k_.fill_normal(random);
    fill_values(v_, problem_, random);
    fill_sinks(sinks_, random);
    for (RealTensor* scale : {&q_scale_, &k_scale_, &v_scale_})
      scale->fill_normal(random, 0.2, 0.9);
    rules_.make_inputs(random);
    if (q_starts_.empty()) return;
    fill_starts(q_starts_, problem_.integer("total_q"), problem_.integer("seqlen_q"), random);
    fill_starts(k_starts_, problem_.integer("total_k"), problem_.integer("seqlen_k"), random);
  }

  Expected expect(std::string_view output, int64_t element) {
    const int64_t query = output == "lse" ? element : element / dv_;
    // A row of no sequence keeps the NaN that it was filled with.
    if (!q_starts_.empty() && query / heads_ >= q_starts_.back()) return {kNan, 0};
    if (query != query_) score(query);
    if (output == "lse") return row_.lse();
    const double scale = scale_of(v_scale_, 0);
    return row_.output([&](int64_t value) { return scale * v_[value + (element % dv_)]; });
  }

  Tolerance tolerance(std::string_view output) const {
    // FP8 weights have 4 bits, and the sums of FP8 products about 14.
    if (problem_.integer("fp8_products") != 0) {
      return output == "lse" ? Tolerance{.norm = kInfinity, .terms = 0x1p-12}
                             : Tolerance{.norm = 4e-2, .terms = 0x1p-3};
    }
    return AttentionRow::tolerance(output, RealTensor(problem_, "o"));
  }

 private:
  struct Rows {
    int64_t first;
    int64_t count;
  };

  static double scale_of(const RealTensor& scales, int64_t index) {
    return scales.size() == 0 ? 1 : scales[index % scales.size()];
  }

  Rows rows_of(int64_t b, std::span<const int32_t> starts, const char* fixed_length) const {
    if (!starts.empty()) return {starts[b], starts[b + 1] - starts[b]};
    return {b * problem_.integer(fixed_length), problem_.integer(fixed_length)};
  }

  void score(int64_t query) {
    query_ = query;
    const int64_t token = query / heads_;
    const int64_t head = query % heads_;
    const int64_t b =
        q_starts_.empty() ? token / problem_.integer("seqlen_q") : sequence_of(q_starts_, token);
    const Rows queries = rows_of(b, q_starts_, "seqlen_q");
    const Rows keys = rows_of(b, k_starts_, "seqlen_k");
    const int64_t p = token - queries.first + keys.count - queries.count;
    const ScoreRules::Query own = {b, token, head, p, queries.count, keys.count};
    const double scale =
        problem_.scalar("scale") * scale_of(q_scale_, query) * scale_of(k_scale_, 0);

    row_.start(sinks_[head]);
    for (int64_t j = rules_.first_key(own); j <= rules_.last_key(own); ++j) {
      if (rules_.hides(own, j)) continue;
      const int64_t key = ((keys.first + j) * kv_heads_) + (head / (heads_ / kv_heads_));
      double dot = 0;
      for (int64_t c = 0; c < d_; ++c) dot += q_[(query * d_) + c] * k_[(key * d_) + c];
      row_.add_key(rules_.changed(scale * dot, own, j), key * dv_);
    }
    row_.finish();
  }

  Problem problem_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t d_;
  int64_t dv_;
  RealTensor q_;
  RealTensor k_;
  RealTensor v_;
  RealTensor sinks_;
  RealTensor q_scale_;
  RealTensor k_scale_;
  RealTensor v_scale_;
  std::span<int32_t> q_starts_;
  std::span<int32_t> k_starts_;
  ScoreRules rules_;
  int64_t query_ = -1;
  AttentionRow row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::Attention)
