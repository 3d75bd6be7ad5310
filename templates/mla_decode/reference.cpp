// What mla_decode must compute, in float64 on the CPU.
#include "../attention/reference_row.hpp"
#include "../paged_attention/reference_pages.hpp"

namespace pyhip_aot::reference {
namespace {

constexpr int64_t kKeyChannels = 576;
constexpr int64_t kValueChannels = 512;

class MlaDecode {
 public:
  explicit MlaDecode(const Problem& problem)
      : problem_(problem),
        q_(problem, "q"),
        cache_(problem, "kv_cache"),
        kv_scale_(problem, "kv_scale"),
        table_(problem) {}

  void make_inputs(Random& random) {
    q_.fill_normal(random, query_deviation(problem_) / 2);
    fill_values(cache_, problem_, random);
    kv_scale_.fill_normal(random, 0.2, 0.9);
    const std::vector<bool> is_used = table_.fill(INT32_MAX, random);
    for (int64_t slot = 0; slot < std::ssize(is_used); ++slot) {
      for (int64_t c = 0; !is_used[slot] && c < kKeyChannels; ++c) {
        cache_.set((slot * kKeyChannels) + c, kNan);
      }
    }
  }

  Expected expect(std::string_view output, int64_t element) {
    const int64_t query = output == "lse" ? element : element / kValueChannels;
    if (query != query_) score(query);
    if (output == "lse") return row_.lse();
    return row_.output(
        [&](int64_t key) { return cache_scale() * cache_[key + (element % kValueChannels)]; });
  }

  Tolerance tolerance(std::string_view output) const { return AttentionRow::tolerance(output, q_); }

 private:
  double cache_scale() const { return kv_scale_.size() > 0 ? kv_scale_[0] : 1; }

  void score(int64_t query) {
    query_ = query;
    const int64_t q_len = problem_.integer("q_len");
    const int64_t token = query / problem_.integer("heads");
    const int64_t b = token / q_len;
    const double scale = problem_.scalar("scale") * cache_scale();
    row_.start();
    for (int64_t j = 0; j <= table_.length(b) - q_len + (token % q_len); ++j) {
      const int64_t key = table_.slot(b, j) * kKeyChannels;
      double dot = 0;
      for (int64_t c = 0; c < kKeyChannels; ++c) {
        dot += q_[(query * kKeyChannels) + c] * cache_[key + c];
      }
      row_.add_key(scale * dot, key);
    }
    row_.finish();
  }

  Problem problem_;
  RealTensor q_;
  RealTensor cache_;
  RealTensor kv_scale_;
  PageTable table_;
  int64_t query_ = -1;
  AttentionRow row_;
};

}  // namespace
}  // namespace pyhip_aot::reference

PYHIP_AOT_REFERENCE(pyhip_aot::reference::MlaDecode)
