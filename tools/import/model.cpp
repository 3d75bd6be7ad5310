#include "tools/import/model.h"

#include <fnmatch.h>
#include <regex.h>

#include <algorithm>

#include "tools/import/formats.h"

namespace pyhip_aot::tools {
namespace {

using Kind = Quantisation::Kind;

// regcomp copies what is repeated, so that a few nested repeats would fill any memory, and a
// back-reference makes matching take for ever.
bool is_tame(std::string_view expression) {
  constexpr double kMaxExpansion = 1 << 16;
  auto expansion = static_cast<double>(expression.size());
  for (size_t at = 0; at < expression.size(); ++at) {
    const std::string_view next = expression.substr(at + 1, 16);
    if (expression[at] == '\\' && next.find_first_of("123456789") == 0) return false;
    if (expression[at] == '+') expansion *= 2;
    if (expression[at] != '{') continue;
    for (const std::string& bound : split(next.substr(0, next.find('}')), ","))
      expansion *= 1 + std::abs(parse_real(bound).value_or(kMaxExpansion));
  }
  return expression.size() <= 1024 && expansion <= kMaxExpansion;
}

bool names_module(const std::string& pattern, const std::string& module) {
  if (!pattern.starts_with("re:")) {
    // Checkpoints with a vision tower put the text model one level down.
    std::string glob = pattern;
    for (const std::string_view level : {"language_model.", "text_model."}) {
      if (const size_t at = glob.find(level); at != glob.npos) glob.erase(at, level.size());
    }
    return fnmatch(sprint("*.{}.*", glob).c_str(), sprint(".{}.", module).c_str(), 0) == 0;
  }
  std::string expression = "^" + pattern.substr(3);
  const bool is_readable = is_tame(expression);
  for (size_t at = 0; is_readable && (at = expression.find("\\d")) != expression.npos;)
    expression.replace(at, 2, "[0-9]");
  regex_t compiled;
  if (!is_readable || regcomp(&compiled, expression.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
    refuse("the module pattern {} cannot be read; add --op to say how the layers are quantised",
           pattern);
  }
  const bool matches = regexec(&compiled, module.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return matches;
}

Quantisation quantisation_for(const Model& model, const std::string& op) {
  static const std::map<std::string, Kind> kKinds = {
      {"gemm", Kind::kNone}, {"gemm_mxfp4", Kind::kMxfp4}, {"gemm_nvfp4", Kind::kNvfp4}};
  Quantisation chosen = model.quantisation;
  if (kKinds.contains(op)) chosen.kind = kKinds.at(op);
  return chosen;
}

class ProblemLister {
 public:
  ProblemLister(const Model& model, const Hints& hints, const std::string& file)
      : model_(model),
        hints_(hints),
        file_(file),
        quantisation_(quantisation_for(model, hints.op)) {}

  std::vector<Wanted> list() {
    for (int64_t layer = 0; layer < model_.layers; ++layer) {
      prefix_ = sprint("model.layers.{}.", layer);
      model_.kv_rank > 0 ? add_latent_attention() : add_attention();
      model_.is_sparse[layer] ? add_experts()
                              : add_mlp("mlp.", model_.mlp_width, "intermediate_size");
    }
    if (model_.vocabulary > 0) {
      count({"lm_head", (model_.vocabulary + hints_.tp - 1) / hints_.tp, model_.hidden, false,
             Kind::kNone});
    }
    std::vector<Wanted> problems;
    for (const auto& [weight, layers] : weights_) {
      for (const int64_t tokens : hints_.tokens) {
        problems.push_back(weight.is_experts ? experts(weight, tokens) : linear(weight, tokens));
        problems.back().calls = layers;
        for (Wanted& part : problems.back().in_parts) part.calls = layers;
        add_companions(weight, problems);
      }
    }
    for (const int64_t tokens : hints_.tokens) {
      for (Wanted& other : other_problems_of(model_, own_heads(), own_kv_heads(), tokens)) {
        other.where = sprint("{} ({})", file_, other.op);
        problems.push_back(std::move(other));
      }
    }
    if (model_.has_other_layer_types) {
      problems.push_back({.where = file_ + " (layer_types)",
                          .obstacle = "layers other than attention are not read"});
    }
    return problems;
  }

 private:
  struct Weight {
    std::string name;
    int64_t n;
    int64_t k;
    bool has_bias;
    Kind kind;
    bool is_experts = false;  // n is then one expert's width

    auto operator<=>(const Weight&) const = default;
  };

  void count(const Weight& weight) { ++weights_[weight]; }

  Kind kind_of(const std::string& module) const {
    const auto names_it = [&](const std::string& pattern) {
      return names_module(pattern, prefix_ + module);
    };
    return quantisation_.kind == Kind::kNone ||
                   std::ranges::any_of(quantisation_.left_alone, names_it)
               ? Kind::kNone
               : quantisation_.kind;
  }

  void add_linear(const std::string& module, int64_t n, int64_t k, bool has_bias = false) {
    count({module, n, k, has_bias, kind_of(module)});
  }

  int64_t share(int64_t whole, int64_t ranks, std::string_view what,
                std::string_view flag = "--tp") const {
    if (whole % ranks != 0)
      refuse("{}: {} does not divide {} ({}) into {} equal shares", file_, flag, what, whole,
             ranks);
    return whole / ranks;
  }

  int64_t own_heads() const { return share(model_.heads, hints_.tp, "num_attention_heads"); }

  // With more ranks than KV heads, each rank holds a copy of one.
  int64_t own_kv_heads() const {
    return model_.kv_heads < hints_.tp ? 1
                                       : share(model_.kv_heads, hints_.tp, "num_key_value_heads");
  }

  // What the last product needs beside it: its input quantised, or its output gated.
  void add_companions(const Weight& weight, std::vector<Wanted>& problems) const {
    const Wanted product = problems.back();
    const auto add = [&](const char* op, const Fields& fields) {
      problems.push_back({.where = product.where,
                          .op = op,
                          .fields = fields,
                          .calls = product.calls,
                          .is_incidental = true});
    };
    if (weight.name.ends_with("gate_up_proj")) {
      add("act_mul", {{"tokens", product.fields.at("m")}, {"inter", std::to_string(weight.n / 2)}});
    }
    if (product.op == "gemm_fp8") {
      add("quantize",
          {{"m", product.fields.at("m")},
           {"k", product.fields.at("k")},
           {"scaling", product.fields.at("scaling")},
           {"scale_rounding", quantisation_.has_power_of_two_scales ? "pow2" : "none"}});
    }
  }

  void add_attention() {
    const int64_t heads = own_heads();
    count({"self_attn.qkv_proj", (heads + (2 * own_kv_heads())) * model_.head_size, model_.hidden,
           model_.has_qkv_bias, kind_of("self_attn.q_proj")});
    add_linear("self_attn.o_proj", model_.hidden, heads * model_.head_size, model_.has_output_bias);
  }

  void add_latent_attention() {
    const int64_t queries = own_heads() * (model_.nope_size + model_.rope_size);
    const int64_t latent = model_.kv_rank + model_.rope_size;
    if (model_.q_rank > 0) {
      // Some servers fuse the two down projections, and some do not.
      count({"self_attn.fused_qkv_a_proj", model_.q_rank + latent, model_.hidden, false,
             kind_of("self_attn.q_a_proj")});
      add_linear("self_attn.q_a_proj", model_.q_rank, model_.hidden);
      add_linear("self_attn.q_b_proj", queries, model_.q_rank);
    } else {
      add_linear("self_attn.q_proj", queries, model_.hidden);
    }
    add_linear("self_attn.kv_a_proj_with_mqa", latent, model_.hidden);
    add_linear("self_attn.kv_b_proj", own_heads() * (model_.nope_size + model_.value_size),
               model_.kv_rank);
    add_linear("self_attn.o_proj", model_.hidden, own_heads() * model_.value_size);
  }

  void add_mlp(const std::string& module, int64_t whole_width, std::string_view what) {
    if (whole_width == 0) refuse("{} has dense layers but no intermediate_size", file_);
    const int64_t width = share(whole_width, hints_.tp, what);
    count({module + (model_.is_gated ? "gate_up_proj" : "up_proj"),
           (model_.is_gated ? 2 : 1) * width, model_.hidden, model_.has_mlp_bias,
           kind_of(module + "up_proj")});
    add_linear(module + "down_proj", model_.hidden, width, model_.has_mlp_bias);
  }

  void add_experts() {
    // The ranks that share out the experts do not also cut them.
    const int64_t cuts = hints_.tp > hints_.ep ? share(hints_.tp, hints_.ep, "--tp", "--ep") : 1;
    count({"mlp.router", model_.experts, model_.hidden, model_.has_expert_bias, Kind::kNone});
    count({"mlp.experts", share(model_.expert_width, cuts, "an expert's width"), model_.hidden,
           model_.has_expert_bias, kind_of("mlp.experts.0.up_proj"), true});
    if (model_.shared_expert_width > 0)
      add_mlp("mlp.shared_experts.", model_.shared_expert_width, "the shared expert's width");
  }

  Wanted linear(const Weight& weight, int64_t tokens) const {
    static const std::map<Kind, std::string> kScalings = {
        {Kind::kFp8Tensor, "tensor"}, {Kind::kFp8Row, "row"}, {Kind::kFp8Block, "block"}};
    Wanted wanted = {sprint("{} ({})", file_, weight.name), "gemm",
                     gemm_shape(tokens, weight.n, weight.k)};
    if (weight.has_bias) wanted.fields["bias"] = "1";
    if (weight.kind == Kind::kNone) wanted.fields["dtype"] = model_.dtype;
    if (weight.kind == Kind::kMxfp4) wanted.op = "gemm_mxfp4";
    if (weight.kind == Kind::kNvfp4) wanted.op = "gemm_nvfp4";
    if (weight.kind == Kind::kOther)
      wanted.obstacle = sprint("no op takes {} weights", quantisation_.name);
    if (kScalings.contains(weight.kind))
      std::tie(wanted.op, wanted.fields["scaling"]) =
          std::pair("gemm_fp8", kScalings.at(weight.kind));
    return wanted;
  }

  Wanted experts(const Weight& weight, int64_t tokens) const {
    static const std::map<Kind, std::string> kNames = {
        {Kind::kFp8Tensor, "fp8_tensor"}, {Kind::kFp8Row, "fp8_row"},
        {Kind::kFp8Block, "fp8_block"},   {Kind::kMxfp4, "mxfp4"},
        {Kind::kNvfp4, "nvfp4"},          {Kind::kOther, "other"}};
    Wanted wanted = {
        sprint("{} ({})", file_, weight.name),
        "moe",
        {{"tokens", std::to_string(tokens)},
         {"hidden", std::to_string(weight.k)},
         {"inter", std::to_string(weight.n)},
         {"experts", std::to_string(share(model_.experts, hints_.ep, "the experts", "--ep"))},
         {"topk", std::to_string(model_.experts_a_token)}}};
    wanted.fields["quant"] = weight.kind == Kind::kNone ? "none" : kNames.at(weight.kind);
    if (wanted.fields["quant"].starts_with("fp8") && quantisation_.has_power_of_two_scales)
      wanted.fields["scale_rounding"] = "pow2";
    if (model_.type == "gpt_oss") wanted.fields["activation"] = "swiglu";
    if (weight.kind == Kind::kMxfp4) {
      // A rank's share is padded to whole blocks, and gpt-oss leaves its activations as they are.
      wanted.fields["inter"] = std::to_string((weight.n + 31) / 32 * 32);
      if (model_.type == "gpt_oss") wanted.fields["quant"] = "mxfp4_weights";
    }
    const int64_t tokens_each =
        ((tokens * model_.experts_a_token) + model_.experts - 1) / model_.experts;
    wanted.in_parts = {
        linear({"mlp.experts.gate_up_proj", 2 * weight.n, weight.k, weight.has_bias, weight.kind},
               tokens_each),
        linear({"mlp.experts.down_proj", weight.k, weight.n, weight.has_bias, weight.kind},
               tokens_each)};
    return wanted;
  }

  const Model& model_;
  const Hints& hints_;
  const std::string& file_;
  Quantisation quantisation_;
  std::string prefix_;
  std::map<Weight, int64_t> weights_;
};

}  // namespace

std::vector<Wanted> problems_of(const Model& model, const Hints& hints, const std::string& file) {
  std::vector<Wanted> all = ProblemLister(model, hints, file).list();
  if (!hints.op.starts_with("gemm")) return all;
  // Whoever names a GEMM op wants the products alone, the experts' among them.
  std::vector<Wanted> products;
  for (const Wanted& wanted : all) {
    products.insert(products.end(), wanted.in_parts.begin(), wanted.in_parts.end());
    if (wanted.in_parts.empty() && !wanted.is_incidental) products.push_back(wanted);
  }
  return products;
}

}  // namespace pyhip_aot::tools
