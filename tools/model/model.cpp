#include "tools/model/model.h"

#include <cmath>

#include "tools/model/layer_reader.h"
#include "tools/support/installation.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kMaxLayers = 4096;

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

std::vector<std::string> keys_read_by(const Family& family) {
  std::vector<std::string> read;
  for (const auto& [name, key] : family.keys)
    read.insert(read.end(), key.from.begin(), key.from.end());
  return read;
}

// Sizes that the family would pass over show that the model is not of it.
void refuse_foreign_keys(const Family& family, const ConfigJson& config) {
  const std::vector<std::string> known = keys_read_by(family);
  const bool has_experts = family.traits.at("sparse").text != "0";
  for (const auto& [key, value] : config.items()) {
    if (contains(known, key) || !value.is_number() || value <= 1) continue;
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

const ConfigJson& text_config_of(const ConfigJson& whole) {
  const ConfigJson& nested = first_of(whole, {"text_config", "llm_config", "language_config"});
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary
  return nested.is_object() ? nested : whole;
}

bool is_model_config(const ConfigJson& whole) {
  return whole.contains("model_type") || whole.contains("architectures") ||
         text_config_of(whole).contains("hidden_size") ||
         text_config_of(whole).contains("model_type");
}

std::string activation_dtype(const Model& model) {
  const std::string_view name = std::string_view(model.dtype).substr(model.dtype.find('.') + 1);
  return contains(std::array{"float16", "half", "fp16"}, name) ? "fp16" : "bf16";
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
  model.eps = values.real("rms_norm_eps");
  model.hidden = values.positive("hidden");
  model.context = values.size("context");
  model.embedding = family.modules.at("embedding")[0];
  model.embedding_scale = values.flag("scales_embedding") ? std::sqrt(model.hidden) : 1;
  model.layers_module = family.modules.at("layers")[0];
  if (values.flag("final_norm")) model.final_norm = family.modules.at("final_norm")[0];
  if (const int64_t vocabulary = values.size("vocabulary"); vocabulary > 0) {
    Module head = {kHeadModule, quantisation.scheme_of(kHeadModule, false)};
    const ConfigJson& outer_tie = first_of(whole, {"tie_word_embeddings"});
    const bool is_tied = outer_tie.is_boolean() ? outer_tie == true : values.flag("ties_embedding");
    if (is_tied && head.scheme == Scheme()) head.name = model.embedding;
    model.head = {head, vocabulary, values.positive("head_input"), values.flag("head_bias"),
                  Cut::kRows};
  }
  model.generates = family.generates;
  std::vector<std::string> known = keys_read_by(family);
  known.insert(known.end(), family.inert.begin(), family.inert.end());
  model.unknown_keys = unknown_keys(config, known);
  model.has_fp8_cache = quantisation.has_fp8_cache();
  model.towers = towers_of(whole);
  const int64_t layers = values.positive("layers");
  if (layers > kMaxLayers) refuse("it has more than {} layers", kMaxLayers);
  for (int64_t number = 0; number < layers; ++number) {
    LayerValues own(family, config, number, defaulted);
    read_layer(family, quantisation, own, model);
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
