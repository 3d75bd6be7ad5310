// What a decoder layer needs from a Hugging Face config.json, for one tensor-parallel rank.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace decoder {

enum class Family : uint8_t { kLlama, kGptOss, kDeepSeek };

// Counts that a family does not have are 0.
struct Config {
  Family family = Family::kLlama;
  int64_t hidden = 0;
  float eps = 0;

  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_size = 0;
  int64_t window = 0;
  int64_t q_rank = 0;
  float softmax_scale = 0;
  std::vector<double> frequencies;  // of the rotary pairs
  double rotary_gain = 1;

  int64_t inter = 0;
  int64_t experts = 0;
  int64_t shared_experts = 0;
  int64_t topk = 0;
  int64_t groups = 0;
  int64_t topk_groups = 0;
  float routed_scale = 1;
  bool has_power_of_two_scales = false;
};

// The first layer that has the family's whole machinery: a window, or experts.
Config read_config(const std::string& path, int64_t tp);

// For each position, the cosines and then the sines.
std::vector<float> rotary_table(const Config& config, int64_t positions);

}  // namespace decoder
