// How a model's folder says that its tokens are drawn.
#pragma once

#include <optional>

#include "tools/model/json.h"
#include "tools/support/files.h"

namespace pyhip_aot::inference {

struct Sampling {
  double temperature = 0;  // 0 is greedy
  double top_p = 1;
  double min_p = 0;
  int64_t top_k = 0;  // 0 keeps all
  double repetition_penalty = 1;
  uint64_t seed = 0;
  std::vector<int32_t> stops;  // a sequence ends with any of these
};

struct GenerationConfig {
  Sampling sampling;
  std::optional<int64_t> max_tokens;
  std::vector<std::string> unknown_keys;
};

// From generation_config.json, if the folder has one, and `config`, which is config.json.
GenerationConfig read_generation_config(const tools::fs::path& folder,
                                        const tools::ConfigJson& config);

}  // namespace pyhip_aot::inference
