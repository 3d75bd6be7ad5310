#include "config.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numbers>

namespace decoder {
namespace {

using Json = nlohmann::json;

constexpr double kTurn = 2 * std::numbers::pi;

int64_t count_at(const Json& json, const std::string& key, int64_t ranks = 1) {
  if (!json.contains(key) || !json[key].is_number_integer() || json[key] < 1 ||
      json[key] > 1 << 20) {
    throw std::runtime_error(key + " must be a whole number from 1 to 2^20");
  }
  const int64_t count = json[key];
  if (count % ranks != 0) throw std::runtime_error("--tp does not divide " + key);
  return count / ranks;
}

// Long contexts slow the low frequencies by `factor`, and leave the high ones. This is the share
// of a pair's frequency that is slowed.
double slowed_share(const Json& scaling, double theta, double size, double pair) {
  const double context = scaling.at("original_max_position_embeddings");
  if (scaling.value("rope_type", scaling.value("type", "")) == "llama3") {
    const double turns = context * std::pow(theta, -2 * pair / size) / kTurn;
    const double low = scaling.at("low_freq_factor");
    const double high = scaling.at("high_freq_factor");
    return std::clamp((high - turns) / (high - low), 0.0, 1.0);
  }
  const auto pair_with = [&](double turns) {
    return size * std::log(context / turns / kTurn) / (2 * std::log(theta));
  };
  double first = pair_with(scaling.value("beta_fast", 32.0));
  double last = pair_with(scaling.value("beta_slow", 1.0));
  if (scaling.value("truncate", true))
    std::tie(first, last) = std::pair(std::floor(first), std::ceil(last));
  first = std::max(first, 0.0);
  return std::clamp((pair - first) / std::max(std::min(last, size - 1) - first, 0.001), 0.0, 1.0);
}

void read_rotation(const Json& json, int64_t size, Config& config) {
  const Json scaling = json.value("rope_scaling", Json());
  const std::string type =
      scaling.is_null() ? "" : scaling.value("rope_type", scaling.value("type", "?"));
  if (!type.empty() && type != "llama3" && type != "yarn")
    throw std::runtime_error("rope_scaling of type " + type + " is not supported");
  const double theta = json.at("rope_theta");
  const double factor = type.empty() ? 1 : scaling.at("factor").get<double>();
  for (int64_t pair = 0; pair < size / 2; ++pair) {
    const auto [i, d] = std::pair<double, double>(pair, size);
    const double share = type.empty() ? 0 : slowed_share(scaling, theta, d, i);
    config.frequencies.push_back(std::pow(theta, -2 * i / d) * (1 - share + (share / factor)));
  }
  if (type != "yarn") return;
  const auto gain = [&](const char* key, double otherwise) {
    return 1 + (0.1 * scaling.value(key, otherwise) * std::log(factor));
  };
  config.rotary_gain = gain("mscale", 1) / gain("mscale_all_dim", 0);
  config.softmax_scale *= static_cast<float>(std::pow(gain("mscale_all_dim", 0), 2));
}

void read_grouped_attention(const Json& json, int64_t tp, Config& config) {
  // With more ranks than KV heads, each rank holds a copy of one.
  config.kv_heads =
      count_at(json, "num_key_value_heads") < tp ? 1 : count_at(json, "num_key_value_heads", tp);
  config.head_size =
      json.contains("head_dim") ? count_at(json, "head_dim") : config.hidden / (config.heads * tp);
  config.softmax_scale = 1 / std::sqrt(static_cast<float>(config.head_size));
  read_rotation(json, config.head_size, config);
}

void read_deepseek(const Json& json, int64_t tp, Config& config) {
  if (count_at(json, "kv_lora_rank") != 512 || count_at(json, "qk_rope_head_dim") != 64 ||
      count_at(json, "v_head_dim") != count_at(json, "qk_nope_head_dim")) {
    throw std::runtime_error(
        "kv_lora_rank must be 512, qk_rope_head_dim 64, and v_head_dim equal to qk_nope_head_dim");
  }
  config.q_rank = count_at(json, "q_lora_rank");
  config.head_size = count_at(json, "v_head_dim");
  config.softmax_scale = 1 / std::sqrt(static_cast<float>(config.head_size + 64));
  read_rotation(json, 64, config);
  config.inter = count_at(json, "moe_intermediate_size", tp);
  config.experts = count_at(json, "n_routed_experts");
  config.shared_experts = count_at(json, "n_shared_experts");
  config.topk = count_at(json, "num_experts_per_tok");
  config.groups = count_at(json, "n_group");
  config.topk_groups = count_at(json, "topk_group");
  config.routed_scale = json.at("routed_scaling_factor");
  config.has_power_of_two_scales =
      json.value("/quantization_config/scale_fmt"_json_pointer, "") == "ue8m0";
}

}  // namespace

Config read_config(const std::string& path, int64_t tp) try {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("it cannot be read");
  const Json json = Json::parse(file);
  Config config;
  config.hidden = count_at(json, "hidden_size");
  config.heads = count_at(json, "num_attention_heads", tp);
  config.eps = json.at("rms_norm_eps");
  const std::string type = json.value("model_type", "");
  if (type == "llama") {
    read_grouped_attention(json, tp, config);
    config.inter = count_at(json, "intermediate_size", tp);
  } else if (type == "gpt_oss") {
    config.family = Family::kGptOss;
    read_grouped_attention(json, tp, config);
    config.window = count_at(json, "sliding_window");
    config.inter = (count_at(json, "intermediate_size", tp) + 31) / 32 * 32;  // whole MXFP4 blocks
    config.experts = count_at(json, "num_local_experts");
    config.topk = count_at(json, "num_experts_per_tok");
  } else if (type == "deepseek_v3") {
    config.family = Family::kDeepSeek;
    read_deepseek(json, tp, config);
  } else {
    throw std::runtime_error("model_type is \"" + type + "\", not llama, gpt_oss or deepseek_v3");
  }
  return config;
} catch (const std::exception& error) {
  throw std::runtime_error(path + ": " + error.what());
}

std::vector<float> rotary_table(const Config& config, int64_t positions) {
  std::vector<float> table;
  for (int64_t position = 0; position < positions; ++position) {
    for (const double phase : {0.0, -kTurn / 4}) {
      for (const double frequency : config.frequencies) {
        table.push_back(static_cast<float>(
            config.rotary_gain * std::cos((static_cast<double>(position) * frequency) + phase)));
      }
    }
  }
  return table;
}

}  // namespace decoder
