// The calls of DeepSeek's attention, whose keys and values come from one latent for each token.
#include <numeric>

#include "tools/model/attention_calls.h"
#include "tools/model/product_calls.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// All projections write one activation, whose rows hold the low-rank query, the latent, the key's
// position channels, the queries and, if they are needed, the expanded keys and values.
class LatentCalls {
 public:
  LatentCalls(CallList& list, const LatentAttention& attention)
      : list_(list),
        a_(attention),
        heads_(list.share(attention.heads, "num_attention_heads")),
        width_(expanded_at_ + (list.is_run() && fits_the_ops_ ? 0 : heads_ * expanded_size_)) {}

  void add() {
    add_queries_and_latents();
    if (list_.is_run()) {
      fits_the_ops_ ? add_absorbed() : add_expanded();
    } else {
      add_as_servers_do();
    }
    add_reducing(list_, a_.output, list_.model().hidden, heads_ * a_.value_size,
                 a_.heads * a_.value_size, {"o", "attended", {"update"}, a_.has_bias});
  }

 private:
  static constexpr int64_t kLatent = 512;
  static constexpr int64_t kCacheRow = kLatent + 64;
  static constexpr double kEps = 1e-6;  // of both inner norms, whatever rms_norm_eps is

  Columns projected(int64_t first) const { return {"projected", first, width_}; }

  void add_inner_norm(const std::string& name, const std::string& module, int64_t first,
                      int64_t columns) {
    Call& call = list_.add_norm(name, 1, columns);
    call.tensors = {{"x", projected(first).at()}, {"y", activation(name)}};
    call.details = {{"ldx", std::to_string(width_)}, {"eps", spelt(kEps)}};
    list_.give_gains(call, "weight", name, module);
  }

  void add_queries_and_latents() {
    const int64_t hidden = list_.model().hidden;
    const int64_t latent = a_.kv_rank + a_.rope_size;
    std::vector<ModuleRows> down = {{a_.kv_down, latent, latent}};
    if (a_.q_rank > 0) down.insert(down.begin(), {a_.q_down, a_.q_rank, a_.q_rank});
    add_joined(list_, down, hidden, {"qkv_down", "mixer_input", projected(0), a_.has_bias});
    if (!list_.is_run() && a_.q_rank > 0 && a_.q_down.scheme == a_.kv_down.scheme) {
      for (const ModuleRows& part : down)
        add_joined(list_, {part}, hidden, {.has_bias = a_.has_bias});
    }
    if (a_.q_rank > 0) add_inner_norm("q_norm", a_.norms.at(0), 0, a_.q_rank);
    add_joined(list_, {{a_.q_up, heads_ * key_size_, a_.heads * key_size_}},
               a_.q_rank > 0 ? a_.q_rank : hidden,
               {"q_up", a_.q_rank > 0 ? "q_norm" : "mixer_input", projected(queries_at_)});
  }

  void add_keys_and_values() {
    add_inner_norm("kv_norm", a_.norms.at(1), a_.q_rank, a_.kv_rank);
    add_joined(list_, {{a_.kv_up, heads_ * expanded_size_, a_.heads * expanded_size_}}, a_.kv_rank,
               {"kv_up", "kv_norm", projected(expanded_at_)});
  }

  void add_as_servers_do() {
    add_keys_and_values();
    if (fits_the_ops_) {
      add_cache();
    } else {
      list_.add_gap("cache", sprint("mla_cache and mla_decode take latents of 512 + 64 that turn "
                                    "in pairs, not {} + {} in {}",
                                    a_.kv_rank, a_.rope_size, a_.rotary_style));
    }
    if (list_.lacks("attention")) return;
    if (list_.step().is_prompt) {
      list_.add("attention", "attention",
                with(prompt_sizes(list_.step(), heads_, true),
                     {{"d", key_size_}, {"dv", a_.value_size}}));
    } else if (fits_the_ops_) {
      add_attention_over_latents();
    }
  }

  void add_absorbed() {
    add_cache();
    add_attention_over_latents();
  }

  void add_cache() {
    Call& call = list_.add("cache", "mla_cache", cache_write_sizes(list_.step(), heads_),
                           {{"q", projected(queries_at_).at(a_.nope_size)},
                            {"kv", projected(a_.q_rank).at()},
                            {"slots", input("slots")},
                            {"q_out", activation("absorbed", kLatent)},
                            {"kv_cache", list_.cache("kv_cache")}});
    set_sizes(call.details, {{"q_row_stride", width_},
                             {"q_head_stride", key_size_},
                             {"ld_kv", width_},
                             {"out_head_stride", kCacheRow}});
    call.details["eps"] = spelt(kEps);
    list_.give_gains(call, "weight", "kv_norm", a_.norms.at(1));
    list_.give_angles(call, a_.rotation);
  }

  // Keys and values are never expanded: their projections go to the query and to the result. Each
  // token of a prompt attends as a sequence of its own.
  void add_attention_over_latents() {
    const Matrix up = {{{list_.path(a_.kv_up.name), heads_ * expanded_size_}},
                       kLatent,
                       a_.kv_up.scheme,
                       false,
                       own_group(a_.kv_up.scheme, kLatent)};
    const CallList::Sizes each_head = {{"batch", heads_}, {"m", list_.step().tokens}};
    Call& keys =
        list_.add("absorbed keys", "gemm", with(each_head, {{"n", kLatent}, {"k", a_.nope_size}}),
                  {{"a", projected(queries_at_).at()}, {"c", activation("absorbed")}});
    set_sizes(keys.details, {{"stride_a", key_size_},
                             {"lda", width_},
                             {"stride_c", kCacheRow},
                             {"ldc", heads_ * kCacheRow}});
    list_.give_weight(keys, "b", "k_up", HeadRows{up, heads_, 0, a_.nope_size, true});

    list_
        .add("attention", "mla_decode", decode_sizes(list_.step(), heads_),
             {{"q", activation("absorbed")},
              {"kv_cache", list_.cache("kv_cache")},
              {"page_table", input("token_page_table")},
              {"seq_lens", input("token_seq_lens")},
              {"o", activation("mixed")}})
        .details["scale"] = spelt(a_.score_scale);

    Call& values = list_.add("absorbed values", "gemm",
                             with(each_head, {{"n", a_.value_size}, {"k", kLatent}}),
                             {{"a", activation("mixed")}, {"c", activation("attended")}});
    set_sizes(values.details, {{"stride_a", kLatent},
                               {"lda", heads_ * kLatent},
                               {"stride_c", a_.value_size},
                               {"ldc", heads_ * a_.value_size}});
    list_.give_weight(values, "b", "v_up",
                      HeadRows{up, heads_, a_.nope_size, a_.value_size, false});
  }

  // Other latents become ordinary heads, with the position channels first and zeros last.
  void add_expanded() {
    add_keys_and_values();
    const int64_t d = (std::max(key_size_, a_.value_size) + 7) / 8 * 8;
    Pattern order = {std::vector<float>(3 * heads_ * d, -1)};
    for (int64_t head = 0; head < heads_; ++head) {
      const auto place = [&](int64_t part, int64_t channel, int64_t column, int64_t count) {
        const auto first = order.numbers.begin() + (((part * heads_) + head) * d) + channel;
        std::iota(first, first + count, static_cast<float>(column));
      };
      const int64_t query = queries_at_ + (head * key_size_);
      const int64_t key = expanded_at_ + (head * expanded_size_);
      place(0, 0, query + a_.nope_size, a_.rope_size);
      place(0, a_.rope_size, query, a_.nope_size);
      place(1, 0, a_.q_rank + a_.kv_rank, a_.rope_size);
      place(1, a_.rope_size, key, a_.nope_size);
      place(2, 0, key + a_.nope_size, a_.value_size);
    }
    Call& call = list_.add("heads", "gather_columns",
                           {{"m", list_.step().tokens}, {"k", 3 * heads_ * d}, {"columns", width_}},
                           {{"x", projected(0).at()}, {"y", activation("qkv")}});
    list_.give_weight(call, "order", "head_columns", std::move(order));
    add_cached_attention(list_,
                         {.head_size = d,
                          .rotary_size = a_.rope_size,
                          .rotary_style = a_.rotary_style,
                          .rotation = a_.rotation,
                          .score_scale = a_.score_scale,
                          .is_causal = true},
                         {heads_, heads_, a_.value_size});
  }

  CallList& list_;
  const LatentAttention& a_;
  int64_t heads_;
  bool fits_the_ops_ = a_.kv_rank == kLatent && a_.rope_size == 64 && a_.rotary_style == "pairs";
  int64_t key_size_ = a_.nope_size + a_.rope_size;
  int64_t expanded_size_ = a_.nope_size + a_.value_size;
  int64_t queries_at_ = a_.q_rank + a_.kv_rank + a_.rope_size;
  int64_t expanded_at_ = queries_at_ + (heads_ * key_size_);
  int64_t width_;
};

}  // namespace

void add_latent_attention(CallList& list, const LatentAttention& attention) {
  LatentCalls(list, attention).add();
}

}  // namespace pyhip_aot::tools
