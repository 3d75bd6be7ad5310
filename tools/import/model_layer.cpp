// The problems of a transformer layer that are not products with its weights.
#include <algorithm>

#include "tools/import/model.h"

namespace pyhip_aot::tools {
namespace {

// A configuration does not say how it will be served. These count little in selection, and
// `page_size=` and `max_pages=` change them.
constexpr int64_t kPageSize = 64;
constexpr int64_t kContext = 4096;
// More tokens than this are taken to be one prompt, and fewer to be one from each of a batch.
constexpr int64_t kLargestBatch = 256;

class LayerLister {
 public:
  LayerLister(const Model& model, int64_t heads, int64_t kv_heads, int64_t tokens)
      : model_(model), heads_(heads), kv_heads_(kv_heads), tokens_(tokens) {}

  std::vector<Wanted> list() {
    add("rms_norm", 1, {{"rows", tokens_}, {"cols", model_.hidden}});
    add("rms_norm", 2 * model_.layers,
        {{"rows", tokens_}, {"cols", model_.hidden}, {"residual", 1}});
    model_.kv_rank > 0 ? add_latent_attention() : add_attention();
    if (const int64_t layers = std::ranges::count(model_.is_sparse, true); layers > 0)
      add_routing(layers);
    return problems_;
  }

 private:
  using Sizes = std::map<std::string, int64_t>;

  void add(const char* op, int64_t calls, const Sizes& sizes, const Sizes& more = {}) {
    if (calls <= 0) return;
    Wanted& wanted = problems_.emplace_back(
        Wanted{.where = "", .op = op, .fields = {}, .calls = calls, .is_incidental = true});
    for (const Sizes* some : {&sizes, &more}) {
      for (const auto& [name, size] : *some) wanted.fields[name] = std::to_string(size);
    }
    if (model_.dtype == "fp16") wanted.fields["dtype"] = model_.dtype;
  }

  bool is_prompt() const { return tokens_ > kLargestBatch; }
  int64_t pages() const { return (is_prompt() ? 1 : tokens_) * kContext / kPageSize; }

  Sizes cache_write() const {
    return {{"tokens", tokens_},
            {"heads", heads_},
            {"max_position", kContext},
            {"page_size", kPageSize},
            {"pages", pages()}};
  }
  Sizes decode() const {
    return {{"batch", tokens_},
            {"heads", heads_},
            {"page_size", kPageSize},
            {"pages", pages()},
            {"max_pages", kContext / kPageSize}};
  }
  Sizes prompt() const {
    return {{"batch", 1},
            {"seqlen_q", tokens_},
            {"seqlen_k", tokens_},
            {"heads", heads_},
            {"causal", 1}};
  }

  void add_attention() {
    Sizes shape = {{"kv_heads", kv_heads_}, {"d", model_.head_size}};
    add("rope_cache", model_.layers, cache_write(), shape);
    for (const int64_t window : {int64_t{0}, model_.window}) {
      shape["window_left"] = window - 1;
      const int64_t layers =
          window > 0 ? model_.windowed_layers : model_.layers - model_.windowed_layers;
      add(is_prompt() ? "attention" : "paged_attention", layers, is_prompt() ? prompt() : decode(),
          shape);
      if (model_.window == 0) break;
    }
  }

  void add_latent_attention() {
    for (const int64_t rank : {model_.q_rank, model_.kv_rank}) {
      if (rank > 0) add("rms_norm", model_.layers, {{"rows", tokens_}, {"cols", rank}});
    }
    const bool fits_the_ops = model_.kv_rank == 512 && model_.rope_size == 64;
    if (fits_the_ops) add("mla_cache", model_.layers, cache_write());
    if (is_prompt()) {
      return add("attention", model_.layers, prompt(),
                 {{"d", model_.nope_size + model_.rope_size}, {"dv", model_.value_size}});
    }
    if (!fits_the_ops) return;
    // Each head's key and value projections, applied to the query and to the result.
    add("gemm", model_.layers,
        {{"batch", heads_}, {"m", tokens_}, {"n", model_.kv_rank}, {"k", model_.nope_size}});
    add("mla_decode", model_.layers, decode());
    add("gemm", model_.layers,
        {{"batch", heads_}, {"m", tokens_}, {"n", model_.value_size}, {"k", model_.kv_rank}});
  }

  void add_routing(int64_t layers) {
    const Sizes routing = {
        {"tokens", tokens_}, {"experts", model_.experts}, {"topk", model_.experts_a_token}};
    if (model_.expert_groups == 0) return add("topk_softmax", layers, routing);
    add("topk_sigmoid", layers, routing,
        {{"groups", model_.expert_groups}, {"topk_groups", model_.groups_a_token}});
  }

  const Model& model_;
  int64_t heads_;
  int64_t kv_heads_;
  int64_t tokens_;
  std::vector<Wanted> problems_;
};

}  // namespace

std::vector<Wanted> other_problems_of(const Model& model, int64_t heads, int64_t kv_heads,
                                      int64_t tokens) {
  return LayerLister(model, heads, kv_heads, tokens).list();
}

}  // namespace pyhip_aot::tools
