#include "tools/model/quantisation.h"

#include <algorithm>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Weights = Scheme::Weights;

Scheme unserved_scheme(const std::string& name) {
  return {.weights = Weights::kOther, .name = name};
}

Scheme block_scheme(const ConfigJson& block) {
  if (block.is_null() || block == ConfigJson{128, 128}) return {Weights::kFp8Block};
  return unserved_scheme(sprint("{}-block FP8", block.dump()));
}

Scheme int4_scheme(const std::string& layout, const ConfigJson& group_size, bool is_reordered,
                   bool has_zeros) {
  const int64_t group = group_size.is_number_integer() ? group_size.get<int64_t>() : 0;
  if (!(group_size.is_null() || group == -1 ||
        (group > 0 && group <= INT32_MAX && group % 32 == 0)))
    return unserved_scheme(sprint("{}-wide groups of INT4", group_size.dump()));
  return {.weights = Weights::kInt4,
          .quantises_input = false,
          .group = std::max<int64_t>(group, 0),
          .is_reordered = is_reordered && group > 0,
          .has_zeros = has_zeros,
          .name = layout};
}

// AWQ and GPTQ. What a file leaves out is as transformers has it.
Scheme packed_scheme(const std::string& name, const ConfigJson& config) {
  const ConfigJson& bits = first_of(config, {"bits", "w_bit"});
  if (!bits.is_null() && bits != 4)
    return unserved_scheme(sprint("{}-bit {}", bits.dump(), upper(name)));
  const std::string layout = word_at(config, {"checkpoint_format", "format", "version"});
  if (!contains(std::array{"", "gemm", "gptq", "gptq_v2"}, layout))
    return unserved_scheme(sprint("{}'s {} layout of", upper(name), layout));
  if (!first_of(config, {"dynamic"}).empty()) return unserved_scheme("GPTQModel's `dynamic`");
  const ConfigJson& group = first_of(config, {"group_size", "q_group_size"});
  const bool is_reordered =
      first_of(config, {"desc_act"}) == true && first_of(config, {"static_groups"}) != true;
  return int4_scheme(layout == "gptq_v2" ? layout : name, group.is_null() ? ConfigJson(128) : group,
                     is_reordered, name == "awq" || first_of(config, {"sym"}) == false);
}

// From the name of a method, or of one of ModelOpt's algorithms.
Scheme named_scheme(const std::string& name, const ConfigJson& config) {
  const ConfigJson& block = first_of(config, {"weight_block_size"});
  if (name == "fp8" && word_at(config, {"fmt"}) == "e5m2") return unserved_scheme("E5M2");
  if (name == "fp8" && block.is_null()) {
    const bool is_static =
        word_at(config, {"activation_scheme"}) == "static" || config.contains("quant_algo");
    return {.weights = Weights::kFp8Tensor, .has_static_input_scale = is_static};
  }
  if (name == "fp8" || name == "fp8_pb_wo") return block_scheme(block);
  if (name == "fbgemm_fp8" || name == "fp8_per_channel_per_token") return {Weights::kFp8Row};
  if (name == "mxfp4") return {.weights = Weights::kMxfp4, .quantises_input = false};
  if (name == "nvfp4") return {Weights::kNvfp4};
  if (name == "w4a16_nvfp4") return {.weights = Weights::kNvfp4, .quantises_input = false};
  if (name == "w8a8_int8") return {Weights::kInt8Row};
  if (name == "awq" || name == "gptq") return packed_scheme(name, config);
  return unserved_scheme(name.empty() ? "this quantization_config's" : name);
}

// "fp8", "fp4", "int4" and so on, from compressed-tensors' or Quark's description of a tensor.
std::string element_of(const ConfigJson& tensor) {
  const std::string type = word_at(tensor, {"dtype", "type"});
  if (type == "float" || type == "int")
    return (type == "int" ? "int" : "fp") + first_of(tensor, {"num_bits"}).dump();
  return type.starts_with("fp8_e4m3") ? "fp8" : type.empty() ? "these" : type;
}

Scheme described_scheme(const ConfigJson& group) {
  const ConfigJson& weights = first_of(group, {"weights", "weight"});
  if (weights.is_null()) return {};
  const ConfigJson& input = first_of(group, {"input_activations", "input_tensors"});
  const std::string element = element_of(weights);
  const bool is_weights_only =
      input.is_null() && (group.contains("input_activations") || group.contains("input_tensors"));
  const ConfigJson& group_size = first_of(weights, {"group_size"});
  const bool is_mxfp4 = element == "fp4" && (group_size.is_null() || group_size == 32);
  if (!contains(std::array{"fp4", "fp8", "int4", "int8"}, element)) return unserved_scheme(element);
  if (element == "int4" && input.is_null()) {
    const std::string order = word_at(weights, {"actorder"});
    const bool is_reordered =
        order == "group" || order == "dynamic" || first_of(weights, {"actorder"}) == true;
    return int4_scheme("pack-quantized", group_size, is_reordered,
                       first_of(weights, {"symmetric"}) == false);
  }
  if (is_weights_only && element != "fp4") return unserved_scheme("weight-only " + upper(element));
  if (!input.is_null() && (element_of(input) != element || element == "int4"))
    return unserved_scheme(sprint("{} inputs with {}", upper(element_of(input)), upper(element)));
  if (is_mxfp4 || (element == "fp4" && group_size == 16))
    return {.weights = is_mxfp4 ? Weights::kMxfp4 : Weights::kNvfp4,
            .quantises_input = !is_weights_only};
  if (first_of(weights, {"symmetric"}) == false || first_of(input, {"symmetric"}) == false)
    return unserved_scheme("asymmetric " + upper(element));

  const std::string strategy = word_at(weights, {"strategy", "qscheme"});
  if (element == "fp4" || strategy.ends_with("group")) {
    return unserved_scheme(element == "fp8" && group_size == 32
                               ? "MXFP8"
                               : sprint("{}-wide groups of {}", group_size.dump(), upper(element)));
  }
  if (strategy.ends_with("block") && element == "int8") return unserved_scheme("blocks of INT8");
  if (strategy.ends_with("block"))
    return block_scheme(first_of(weights, {"block_structure", "block_size"}));
  // If either side has a scale a row, the other's one scale is repeated.
  const std::string of_input = word_at(input, {"strategy", "qscheme"});
  const bool has_rows =
      strategy.ends_with("channel") || of_input.ends_with("channel") || of_input == "token";
  const Weights of_integers = has_rows ? Weights::kInt8Row : Weights::kInt8Tensor;
  const Weights of_floats = has_rows ? Weights::kFp8Row : Weights::kFp8Tensor;
  return {.weights = element == "int8" ? of_integers : of_floats,
          .has_static_input_scale = first_of(input, {"dynamic", "is_dynamic"}) == false};
}

std::vector<std::string> strings_in(const ConfigJson& list) {
  std::vector<std::string> strings;
  for (const ConfigJson& item : list) {
    if (item.is_string()) strings.push_back(item);
  }
  return strings;
}

}  // namespace

Quantisation::Quantisation(const ConfigJson& config) {
  if (config.empty()) return;
  for (const char* key :
       {"modules_to_not_convert", "ignored_layers", "ignore", "exclude", "exclude_modules"}) {
    for (const std::string& pattern : strings_in(first_of(config, {key}))) left_alone_.add(pattern);
  }
  has_fp8_cache_ = word_at(config, {"kv_cache_quant_algo"}) == "fp8" ||
                   element_of(first_of(config, {"kv_cache_scheme"})) == "fp8";
  const std::string method = word_at(config, {"quant_algo", "quant_method"});
  if (method == "compressed-tensors" ||
      (method == "modelopt" && config.contains("config_groups"))) {
    read_groups(first_of(config, {"config_groups"}));
  } else if (method == "quark") {
    rest_ = described_scheme(first_of(config, {"global_quant_config"}));
    for (const auto& item : first_of(config, {"layer_quant_config"}).items())
      add_group({item.key()}, described_scheme(item.value()));
  } else if (method == "mixed_precision" && config.contains("quantized_layers")) {
    std::map<std::string, std::vector<std::string>> by_algorithm;
    for (const auto& item : config["quantized_layers"].items())
      by_algorithm[word_at(item.value(), {"quant_algo"})].push_back(item.key());
    for (const auto& [name, modules] : by_algorithm) add_group(modules, named_scheme(name, config));
  } else {
    rest_ = named_scheme(method, config);
    rest_.has_power_of_two_scales = word_at(config, {"scale_fmt"}) == "ue8m0";
  }
}

void Quantisation::read_groups(const ConfigJson& groups) {
  for (const ConfigJson& group : groups) {
    if (!group.is_object()) refuse("config_groups names a preset; spell out its weights instead");
    std::vector<std::string> targets = strings_in(first_of(group, {"targets"}));
    // A class takes the modules that no name or expression does.
    if (std::erase(targets, "Linear") > 0 || targets.empty()) rest_ = described_scheme(group);
    add_group(targets, described_scheme(group));
  }
}

void Quantisation::add_group(const std::vector<std::string>& targets, const Scheme& scheme) {
  constexpr size_t kMaxGroups = 4096;
  if (groups_.size() == kMaxGroups) refuse("it has more than {} groups of modules", kMaxGroups);
  Group& group = groups_.emplace_back(Group{{}, scheme});
  for (const std::string& target : targets) group.targets.add(target);
}

void Quantisation::overrule(const Scheme& scheme) {
  groups_.clear();
  rest_ = scheme;
}

Scheme Quantisation::scheme_of(const std::string& module, bool is_quantised_by_default) const {
  auto group = std::ranges::find_if(groups_, [&](auto& g) { return g.targets.names(module); });
  if (group == groups_.end())
    group = std::ranges::find_if(groups_, [&](auto& g) { return g.targets.matches(module); });
  const Scheme scheme = group != groups_.end()    ? group->scheme
                        : is_quantised_by_default ? rest_
                                                  : Scheme();
  return scheme.weights == Weights::kPlain || left_alone_.matches(module) ? Scheme() : scheme;
}

}  // namespace pyhip_aot::tools
