// JSON: a model's config.json. Any other is handed on as vLLM's.
#include <array>
#include <nlohmann/json.hpp>

#include "tools/import/formats.h"
#include "tools/import/model.h"
#include "tools/support/json_depth.h"

namespace pyhip_aot::tools {
namespace {

using Json = nlohmann::json;
using Kind = Quantisation::Kind;
using Keys = std::initializer_list<const char*>;

constexpr size_t kMaxJsonBytes = size_t{16} << 20;
constexpr int64_t kMaxLayers = 4096;

Json parse(const std::string& text, const std::string& name) {
  if (text.size() > kMaxJsonBytes)
    refuse("{} is larger than the limit of {} MiB for JSON", name, kMaxJsonBytes >> 20);
  // Python writes Infinity and NaN, which JSON lacks. None of the values read here can be either.
  std::string strict;
  for (std::string_view rest = text; !rest.empty();) {
    constexpr std::array<std::string_view, 3> kWords = {"-Infinity", "Infinity", "NaN"};
    const auto* word = std::ranges::find_if(kWords, [&](auto w) { return rest.starts_with(w); });
    strict += word != kWords.end() ? "null" : rest.substr(0, 1);
    rest.remove_prefix(word != kWords.end() ? word->size() : 1);
  }
  if (JsonDepthGauge::is_too_deep(strict, Json::input_format_t::json))
    refuse("{} nests more than {} deep", name, kMaxJsonDepth);
  try {
    return Json::parse(strict, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    refuse("{} is not valid JSON: {}", name, message.substr(message.find(']') + 2));
  }
}

// The value of the first of `keys` that is there and not null.
const Json& first_of(const Json& object, Keys keys) {
  static const Json kAbsent;
  for (const char* key : keys) {
    if (object.contains(key) && !object[key].is_null()) return object[key];
  }
  return kAbsent;
}

std::string word_at(const Json& object, Keys keys) {
  const Json& value = first_of(object, keys);
  return value.is_string() ? lower(value.get<std::string>()) : "";
}

int64_t count_at(const Json& object, Keys keys, std::optional<int64_t> otherwise = std::nullopt) {
  const Json& value = first_of(object, keys);
  if (value.is_null() && otherwise) return *otherwise;
  if (value.is_null()) refuse("it has no {}", *keys.begin());
  const double number =
      value.is_number() ? value.get<double>() : parse_real(word_at(object, keys)).value_or(-1);
  if (number < (otherwise ? 0 : 1) || number > (1 << 24) || number != std::floor(number)) {
    refuse("{} is {}, which is not a size", *keys.begin(), value.dump());
  }
  return static_cast<int64_t>(number);
}

bool flag_at(const Json& object, Keys keys) {
  return first_of(object, keys) == true || word_at(object, keys) == "true";
}

Kind kind_of_weights(const Json& weights) {
  const std::string type = word_at(weights, {"dtype", "type"});
  const std::string scheme = word_at(weights, {"strategy", "qscheme"});
  const int64_t bits = count_at(weights, {"num_bits"}, 0);
  if (type == "fp4" || (type == "float" && bits == 4))
    return count_at(weights, {"group_size"}, 32) == 16 ? Kind::kNvfp4 : Kind::kMxfp4;
  if (!type.starts_with("fp8_e4m3") && !(type == "float" && bits == 8)) return Kind::kOther;
  if (scheme.ends_with("block")) return Kind::kFp8Block;
  return scheme.ends_with("channel") ? Kind::kFp8Row : Kind::kFp8Tensor;
}

Quantisation read_quantisation(const Json& config) {
  if (config.is_null()) return {};
  Quantisation result = {Kind::kOther, word_at(config, {"quant_algo", "quant_method"})};
  for (const char* key :
       {"modules_to_not_convert", "ignored_layers", "ignore", "exclude", "exclude_modules"}) {
    for (const Json& name : first_of(config, {key})) {
      if (name.is_string()) result.left_alone.push_back(name);
    }
  }
  if (result.name == "fp8")
    result.kind =
        first_of(config, {"weight_block_size"}).is_null() ? Kind::kFp8Tensor : Kind::kFp8Block;
  result.has_power_of_two_scales = word_at(config, {"scale_fmt"}) == "ue8m0";
  if (result.name == "fbgemm_fp8") result.kind = Kind::kFp8Row;
  if (result.name == "mxfp4") result.kind = Kind::kMxfp4;
  if (result.name == "nvfp4") result.kind = Kind::kNvfp4;
  if (result.name == "quark")
    result.kind = kind_of_weights(first_of(first_of(config, {"global_quant_config"}), {"weight"}));
  const Json& groups = first_of(config, {"config_groups"});
  if (result.name == "compressed-tensors" && groups.size() == 1)
    result.kind = kind_of_weights(first_of(groups.front(), {"weights"}));
  return result;
}

Quantisation find_quantisation(const Json& whole, const Json& text, const fs::path& file) {
  for (const Json* level : {&text, &whole}) {
    const Json& config = first_of(*level, {"quantization_config"});
    if (!config.is_null()) return read_quantisation(config);
  }
  const fs::path beside = file.parent_path() / "hf_quant_config.json";
  if (!fs::exists(beside)) return {};
  return read_quantisation(
      first_of(parse(read_text_file(beside), shown(beside)), {"quantization"}));
}

void read_attention(const Json& config, Model& model) {
  model.heads = count_at(config, {"num_attention_heads"});
  model.kv_heads = count_at(config, {"num_key_value_heads"}, model.heads);
  model.head_size = count_at(config, {"head_dim"}, model.hidden / model.heads);
  model.has_output_bias = flag_at(config, {"attention_bias", "use_bias"});
  model.has_qkv_bias = model.has_output_bias || model.type.starts_with("qwen2");
  model.q_rank = count_at(config, {"q_lora_rank"}, 0);
  model.kv_rank = count_at(config, {"kv_lora_rank"}, 0);
  if (model.kv_rank > 0) {
    model.nope_size = count_at(config, {"qk_nope_head_dim"});
    model.rope_size = count_at(config, {"qk_rope_head_dim"});
    model.value_size = count_at(config, {"v_head_dim"});
  }
  for (const Json& type : first_of(config, {"layer_types"})) {
    model.has_other_layer_types |=
        type != "full_attention" && type != "sliding_attention" && type != "chunked_attention";
    model.windowed_layers += type == "sliding_attention" ? 1 : 0;
  }
  if (model.windowed_layers > 0) model.window = count_at(config, {"sliding_window"});
}

void read_feed_forward(const Json& config, Model& model) {
  constexpr std::array kUngated = {"bert",      "gpt_neox", "nemotron", "opt",
                                   "persimmon", "phi",      "roberta",  "starcoder2"};
  model.mlp_width = count_at(config, {"intermediate_size_mlp", "intermediate_size", "ffn_dim"}, 0);
  model.is_gated = !contains(kUngated, model.type);
  model.has_mlp_bias = flag_at(config, {"mlp_bias", "use_bias"});
  model.experts = count_at(config, {"num_experts", "n_routed_experts", "num_local_experts"}, 0);
  model.is_sparse.assign(model.layers, false);
  if (model.experts == 0) {
    for (const auto& [key, value] : config.items()) {
      if (!key.ends_with("experts") || !value.is_number() || value <= 1) continue;
      refuse("its experts are given as {}, which is not read; list its shapes as M,N,K instead",
             key);
    }
    return;
  }

  model.experts_a_token = count_at(config, {"num_experts_per_tok", "experts_per_token"});
  model.expert_width = count_at(config, {"moe_intermediate_size", "intermediate_size"});
  model.has_expert_bias = model.type == "gpt_oss";
  if (word_at(config, {"scoring_func"}) == "sigmoid" || model.type == "deepseek_v3") {
    model.expert_groups = count_at(config, {"n_group"}, 1);
    model.groups_a_token = count_at(config, {"topk_group"}, model.expert_groups);
  }
  const int64_t shared =
      count_at(config, {"n_shared_experts"}, model.type.starts_with("llama4") ? 1 : 0);
  model.shared_expert_width =
      count_at(config, {"shared_expert_intermediate_size"}, shared * model.expert_width);
  const int64_t first = count_at(config, {"first_k_dense_replace"}, 0);
  const int64_t step = std::max<int64_t>(
      1, count_at(config, {"decoder_sparse_step", "interleave_moe_layer_step"}, 1));
  for (int64_t layer = first; layer < model.layers; ++layer) {
    model.is_sparse[layer] =
        (layer + 1) % step == 0 && !contains(first_of(config, {"mlp_only_layers"}), layer);
  }
}

Model read_model(const Json& whole, const Json& config, const Source& source) {
  Model model = {};
  model.type = word_at(config, {"model_type"});
  model.quantisation = find_quantisation(whole, config, source.file.path);
  model.layers = count_at(config, {"num_hidden_layers"}, 1);
  if (model.layers > kMaxLayers) refuse("it has more than {} layers", kMaxLayers);
  model.hidden = count_at(config, {"hidden_size"});
  model.vocabulary = count_at(config, {"vocab_size"}, 0);
  read_attention(config, model);
  read_feed_forward(config, model);
  model.dtype = our_dtype(word_at(config, {"torch_dtype", "dtype"}));
  if (model.dtype.empty()) model.dtype = our_dtype(word_at(whole, {"torch_dtype", "dtype"}));
  // This family's configuration names no type, and all its checkpoints are bf16.
  if (model.dtype.empty() && model.type == "gpt_oss") model.dtype = "bf16";
  return model;
}

}  // namespace

bool read_json_file(Source& source) {
  if (!trim(source.text).starts_with('{') &&
      lower(source.file.path.extension().string()) != ".json")
    return false;
  const Json whole = parse(source.text, source.name);
  const Json& nested = first_of(whole, {"text_config", "llm_config", "language_config"});
  const Json& config = nested.is_object() ? nested : whole;
  if (!config.contains("hidden_size") && !config.contains("model_type")) {
    std::vector<std::string> keys;
    for (const auto& item : whole.items()) keys.push_back(item.key());
    read_vllm_tiles(keys, source);
    return true;
  }
  source.file.format = "Hugging Face config";
  std::optional<Model> model;
  source.faults.attempt(source.name, [&] { model = read_model(whole, config, source); });
  if (!model) return true;
  if (model->dtype.empty() && !source.hints.fields.contains("dtype")) {
    throw UsageError(
        sprint("{} does not give the model's type; add dtype=bf16 or dtype=fp16", source.name));
  }
  source.file.wanted = problems_of(*model, source.hints, source.name);
  return true;
}

}  // namespace pyhip_aot::tools
