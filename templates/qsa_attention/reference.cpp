// What qsa_attention must compute, in float64 on the CPU.
#include "../attention/reference_row.hpp"
#include "../paged_attention/reference_pages.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kChannels = 256;
constexpr int64_t kMostBlocks = 512;
constexpr int64_t kRowLength = 2051;

class QsaAttention {
 public:
  explicit QsaAttention(const Problem& problem)
      : problem_(problem),
        heads_(problem.integer("heads")),
        kv_heads_(problem.integer("kv_heads")),
        q_(problem, "q"),
        k_(problem, "k"),
        v_(problem, "v"),
        indices_(problem.tensor<int32_t>("indices")),
        q_starts_(problem.tensor<int32_t>("cu_seqlens_q")),
        k_starts_(problem.tensor<int32_t>("cu_seqlens_k")) {}

  // Requests are alike in the inputs that are timed. In the others they are ragged, and some
  // indices lie outside them.
  void make_inputs(Random& random) {
    q_.fill_normal(random, query_deviation(problem_));
    k_.fill_normal(random);
    fill_values(v_, problem_, random);
    const int64_t sharers = problem_.wants_exact() ? 1 : problem_.integer("batch");
    for (const auto& [starts, name] : {std::pair(q_starts_, "total_q"), {k_starts_, "total_k"}}) {
      const int64_t total = problem_.integer(name);
      fill_starts(starts, total, (total + sharers - 1) / sharers, random);
    }
    std::fill(indices_.begin(), indices_.end(), -1);
    for (int64_t token = 0; token < q_starts_.back(); ++token) fill_row(token, random);
  }

  Expected expect(std::string_view /*output*/, int64_t element) {
    if (element / kChannels != query_) score(element / kChannels);
    return row_.output([&](int64_t key) { return v_[key + (element % kChannels)]; });
  }

  Tolerance tolerance(std::string_view output) const { return AttentionRow::tolerance(output, q_); }

 private:
  void fill_row(int64_t token, Random& random) {
    const int64_t b = sequence_of(q_starts_, token);
    const int32_t keys = k_starts_[b + 1] - k_starts_[b];
    const int64_t seen = std::max<int64_t>(keys - (q_starts_[b + 1] - token - 1), 0);
    std::vector<int32_t> blocks = shuffled_numbers(seen / 4, random);
    blocks.resize(std::min(seen / 4, kMostBlocks));
    int32_t* const row = &indices_[token * kRowLength];
    int32_t* next = row;
    for (const int32_t block : blocks) {
      for (int32_t i = 0; i < 4; ++i) *next++ = (4 * block) + i;
    }
    for (int64_t t = seen / 4 * 4; t < seen; ++t) *next++ = static_cast<int32_t>(t);
    if (problem_.wants_exact()) row[random.between(0, std::min(seen, kRowLength - 1))] = keys;
  }

  void score(int64_t query) {
    query_ = query;
    const int64_t token = query / heads_;
    const int64_t b = sequence_of(q_starts_, token);
    const double scale = problem_.scalar("scale");
    row_.start();
    for (const int32_t index : indices_.subspan(token * kRowLength, kRowLength)) {
      if (index < 0 || index >= k_starts_[b + 1] - k_starts_[b]) continue;
      const int64_t kv_head = query % heads_ / (heads_ / kv_heads_);
      const int64_t key = (((k_starts_[b] + index) * kv_heads_) + kv_head) * kChannels;
      double dot = 0;
      for (int64_t c = 0; c < kChannels; ++c) dot += q_[(query * kChannels) + c] * k_[key + c];
      row_.add_key(scale * dot, key);
    }
    row_.finish();
  }

  Problem problem_;
  int64_t heads_;
  int64_t kv_heads_;
  RealTensor q_;
  RealTensor k_;
  RealTensor v_;
  std::span<int32_t> indices_;
  std::span<int32_t> q_starts_;
  std::span<int32_t> k_starts_;
  int64_t query_ = -1;
  AttentionRow row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::QsaAttention)
