// The problems of a transformer, from its Hugging Face configuration.
#pragma once

#include <string>
#include <vector>

#include "tools/import/wanted.h"

namespace pyhip_aot::tools {

struct Quantisation {
  enum class Kind : uint8_t { kNone, kFp8Tensor, kFp8Row, kFp8Block, kMxfp4, kNvfp4, kOther };

  Kind kind = Kind::kNone;
  std::string name = {};
  bool has_power_of_two_scales = false;
  std::vector<std::string> left_alone =
      {};  // module names, globs, or "re:" and a regular expression
};

// Counts that a model does not have are 0.
struct Model {
  std::string type;
  std::string dtype;
  Quantisation quantisation;
  int64_t layers;
  int64_t hidden;
  int64_t vocabulary;

  int64_t heads;
  int64_t kv_heads;
  int64_t head_size;
  int64_t window;
  int64_t windowed_layers;
  bool has_qkv_bias;
  bool has_output_bias;
  bool has_other_layer_types;  // such as linear attention

  // Multi-head latent attention.
  int64_t q_rank;
  int64_t kv_rank;
  int64_t nope_size;
  int64_t rope_size;
  int64_t value_size;

  int64_t mlp_width;
  bool is_gated;
  bool has_mlp_bias;

  int64_t experts;
  int64_t experts_a_token;
  int64_t expert_groups;  // if it routes by sigmoid
  int64_t groups_a_token;
  int64_t expert_width;
  int64_t shared_expert_width;
  bool has_expert_bias;
  std::vector<bool> is_sparse;  // for each layer
};

// What a layer does beside its products, for a rank with these heads: norms, rotation, attention
// and routing.
std::vector<Wanted> other_problems_of(const Model& model, int64_t heads, int64_t kv_heads,
                                      int64_t tokens);

// One rank's problems at each token count. `calls` is how many layers have each.
std::vector<Wanted> problems_of(const Model& model, const Hints& hints, const std::string& file);

}  // namespace pyhip_aot::tools
