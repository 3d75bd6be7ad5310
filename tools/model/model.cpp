#include "tools/model/model.h"

#include "tools/model/layer_values.h"
#include "tools/model/quantisation.h"
#include "tools/support/installation.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kMaxLayers = 4096;

const ConfigJson& text_config_of(const ConfigJson& whole) {
  const ConfigJson& nested = first_of(whole, {"text_config", "llm_config", "language_config"});
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary
  return nested.is_object() ? nested : whole;
}

class LayerReader {
 public:
  LayerReader(const Family& family, const Quantisation& quantisation, LayerValues& values,
              int64_t number)
      : family_(family),
        quantisation_(quantisation),
        values_(values),
        prefix_(sprint("{}.{}.", family.modules.at("layers")[0], number)) {}

  Layer read() {
    Layer layer = {};
    layer.has_norm_before_mixer = values_.flag("norm_before_mixer");
    layer.has_norm_after_mixer = values_.flag("norm_after_mixer");
    layer.has_norm_before_mlp = values_.flag("norm_before_mlp");
    layer.has_norm_after_mlp = values_.flag("norm_after_mlp");
    if (values_.flag("attends")) {
      if (values_.size("kv_rank") > 0) {
        layer.latent_attention = latent_attention();
      } else {
        layer.attention = attention();
      }
    }
    if (values_.flag("dense")) layer.mlp = mlp("mlp", "mlp_width", "mlp_bias");
    if (values_.flag("sparse")) {
      layer.experts = experts();
      if (values_.size("shared_expert_width") > 0)
        layer.shared_expert = mlp("shared_expert", "shared_expert_width", "mlp_bias");
    }
    add_other_parts(layer);
    return layer;
  }

 private:
  Module module(const std::string& name, bool is_quantised_by_default = true) const {
    return {name, quantisation_.scheme_of(name.starts_with("model.") ? name : prefix_ + name,
                                          is_quantised_by_default)};
  }

  std::vector<Module> modules(const std::string& role) const {
    std::vector<Module> all;
    for (const std::string& name : family_.modules.at(role)) all.push_back(module(name));
    return all;
  }

  Attention attention() {
    return {.heads = values_.positive("heads"),
            .kv_heads = values_.positive("kv_heads"),
            .head_size = values_.positive("head_size"),
            .window = values_.size("window"),
            .chunk = values_.size("chunk"),
            .context = values_.size("context"),
            .rotary_size = values_.flag("rotates") ? values_.size("rotary_size") : 0,
            .rotary_style = values_.word("rotary_style"),
            .qk_norm = values_.word("qk_norm"),
            .is_causal = values_.flag("causal"),
            .has_qkv_bias = values_.flag("input_bias"),
            .has_output_bias = values_.flag("output_bias"),
            .has_query_gate = values_.flag("query_gate"),
            .kv_projections = values_.size("kv_projections"),
            .qkv = modules("qkv"),
            .output = modules("output")[0]};
  }

  LatentAttention latent_attention() {
    const int64_t q_rank = values_.size("q_rank");
    return {.heads = values_.positive("heads"),
            .q_rank = q_rank,
            .kv_rank = values_.positive("kv_rank"),
            .nope_size = values_.positive("nope_size"),
            .rope_size = values_.positive("rotary_size"),
            .value_size = values_.positive("value_size"),
            .has_bias = values_.flag("input_bias"),
            .q_down = modules("q_down")[0],
            .q_up = modules(q_rank > 0 ? "q_up" : "qkv")[0],
            .kv_down = modules("kv_down")[0],
            .kv_up = modules("kv_up")[0],
            .output = modules("output")[0]};
  }

  Mlp mlp(const std::string& role, const std::string& width, const std::string& bias) {
    static const std::map<std::string, std::string> kOurNames = {
        {"swish", "silu"},
        {"gelu_python", "gelu"},
        {"gelu_new", "gelu_tanh"},
        {"gelu_fast", "gelu_tanh"},
        {"gelu_pytorch_tanh", "gelu_tanh"}};
    const std::string activation = values_.word("nonlinearity");
    const std::vector<Module> all = modules(role);
    if (all.size() < 2) refuse("the family {} names no down projection for {}", family_.name, role);
    const bool is_gated = values_.flag("gated");
    return {.width = values_.positive(width),
            .activation = kOurNames.contains(activation) ? kOurNames.at(activation) : activation,
            .is_gated = is_gated,
            .has_bias = values_.flag(bias),
            .up = {is_gated ? all.begin() : all.end() - 2, all.end() - 1},
            .down = all.back()};
  }

  Experts experts() {
    return {.count = values_.positive("experts"),
            .per_token = values_.positive("experts_a_token"),
            .input_size = values_.positive("expert_input"),
            .each = mlp("expert", "expert_width", "expert_bias"),
            .router = module(family_.modules.at("router")[0], false),
            .has_router_bias = values_.flag("router_bias"),
            .routes_by_sigmoid = values_.word("routing") == "sigmoid",
            .renormalises = values_.flag("renormalises"),
            .weighs_input = values_.flag("weighs_input"),
            .groups = values_.positive("groups"),
            .groups_a_token = values_.positive("groups_a_token")};
  }

  Cut cut_of(const FamilyPart& part) {
    const std::string word = values_.word(part.at("cut"));
    return word == "rows" ? Cut::kRows : word == "columns" ? Cut::kColumns : Cut::kNone;
  }

  void add_other_parts(Layer& layer) {
    for (const auto& [name, part] : family_.products) {
      if (!values_.flag(part.at("when"))) continue;
      layer.products.push_back({module(part.at("module").text, values_.flag(part.at("quantised"))),
                                values_.size(part.at("n")), values_.size(part.at("k")),
                                values_.flag(part.at("bias")), cut_of(part),
                                values_.size(part.at("copied"))});
    }
    for (const auto& [name, part] : family_.norms) {
      if (!values_.flag(part.at("when"))) continue;
      layer.norms.push_back(
          {name, values_.size(part.at("rows")), values_.size(part.at("cols")), cut_of(part)});
    }
    for (const auto& [name, part] : family_.gaps) {
      if (values_.flag(part.at("when")))
        layer.gaps.push_back(
            {values_.word(part.at("instead_of")), values_.message(part.at("what"))});
    }
  }

  const Family& family_;
  const Quantisation& quantisation_;
  LayerValues& values_;
  std::string prefix_;
};

Quantisation find_quantisation(const ConfigJson& whole, const fs::path& file) {
  for (const ConfigJson* level : {&text_config_of(whole), &whole}) {
    const ConfigJson& config = first_of(*level, {"quantization_config", "compression_config"});
    if (!config.is_null()) return Quantisation(config);
  }
  const fs::path beside = file.parent_path() / "hf_quant_config.json";
  if (!fs::exists(beside)) return {};
  return Quantisation(
      first_of(parse_config_json(read_text_file(beside), shown(beside)), {"quantization"}));
}

// Sizes that the family would pass over show that the model is not of it.
void refuse_foreign_keys(const Family& family, const ConfigJson& config) {
  std::set<std::string> known;
  for (const auto& [name, key] : family.keys) known.insert(key.from.begin(), key.from.end());
  const bool has_experts = family.traits.at("sparse").text != "0";
  for (const auto& [key, value] : config.items()) {
    if (known.contains(key) || !value.is_number() || value <= 1) continue;
    const bool is_expert_count = key.ends_with("experts") && !has_experts;
    if (is_expert_count || key == "kv_lora_rank") {
      refuse(
          "its {} given as {}, which a {} model does not have; add --like with a family that has",
          is_expert_count ? "experts are" : "latent attention is", key, family.name);
    }
  }
}

std::vector<std::string> towers_of(const ConfigJson& whole) {
  std::vector<std::string> towers;
  for (const std::string sense : {"vision", "audio"}) {
    const ConfigJson& tower = first_of(whole, {(sense + "_config").c_str()});
    if (!tower.is_object()) continue;
    const ConfigJson& depth = first_of(tower, {"num_hidden_layers", "depth", "encoder_layers"});
    towers.push_back(sense + " tower");
    if (depth.is_number_integer()) towers.back() += sprint(" ({})", counted(depth, "layer"));
  }
  return towers;
}

// The text model's own type, or else that of the model around it.
std::string type_of(const ConfigJson& whole, const Families& families) {
  const std::string inner = word_at(text_config_of(whole), {"model_type"});
  const std::string outer = word_at(whole, {"model_type"});
  return inner.empty() || (!families.has(inner) && inner == outer + "_text") ? outer : inner;
}

}  // namespace

bool is_model_config(const ConfigJson& whole) {
  return whole.contains("model_type") || whole.contains("architectures") ||
         text_config_of(whole).contains("hidden_size") ||
         text_config_of(whole).contains("model_type");
}

Model read_model(const ConfigJson& whole, const fs::path& file, const ModelOptions& options) {
  const Families families(installation::models());
  const std::string own_type = type_of(whole, families);
  const std::string type = options.like.empty() ? own_type : lower(options.like);
  if (!families.has(type)) {
    const std::string fault = !options.like.empty()
                                  ? sprint("--like {} names no family", options.like)
                              : type.empty() ? "it has no model_type"
                                             : sprint("the model_type {} is not known", type);
    throw UsageError(
        sprint("{}; if its layers are those of a known family, add --like with one of {}", fault,
               join(families.names())));
  }
  const Family family = families.at(type);
  const ConfigJson& config = text_config_of(whole);
  refuse_foreign_keys(family, config);
  const bool is_plain = options.scheme == Scheme();
  Quantisation quantisation = is_plain ? Quantisation() : find_quantisation(whole, file);
  if (options.scheme) quantisation.overrule(*options.scheme);

  std::set<std::string> defaulted;
  LayerValues values(family, config, 0, defaulted);
  Model model = {};
  model.family = family.name;
  model.dtype = word_at(config, {"torch_dtype", "dtype"});
  if (model.dtype.empty()) model.dtype = word_at(whole, {"torch_dtype", "dtype"});
  if (model.dtype.empty() && values.flag("usual_dtype")) model.dtype = values.word("usual_dtype");
  model.norm = values.word("norm");
  model.hidden = values.positive("hidden");
  model.has_final_norm = values.flag("final_norm");
  if (const int64_t vocabulary = values.size("vocabulary"); vocabulary > 0) {
    model.head = {{"lm_head", quantisation.scheme_of("lm_head", false)},
                  vocabulary,
                  values.positive("head_input"),
                  values.flag("head_bias"),
                  Cut::kRows};
  }
  model.has_fp8_cache = quantisation.has_fp8_cache();
  model.towers = towers_of(whole);
  const int64_t layers = values.positive("layers");
  if (layers > kMaxLayers) refuse("it has more than {} layers", kMaxLayers);
  for (int64_t number = 0; number < layers; ++number) {
    LayerValues own(family, config, number, defaulted);
    model.layers.push_back(LayerReader(family, quantisation, own, number).read());
  }

  if (families.has(own_type) && families.at(own_type).name == family.name) return model;
  for (const std::string& name : defaulted) {
    const FamilyKey& key = family.keys.at(name);
    if (key.is_needed) refuse("it has no {}, so it is not like {}", name, family.name);
    model.guesses.push_back(sprint("{}={}", name, key.fallback.spelling));
  }
  return model;
}

}  // namespace pyhip_aot::tools
