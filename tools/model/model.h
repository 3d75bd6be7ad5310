// A transformer, layer by layer, as its Hugging Face configuration and its family describe it.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/model/rotation.h"
#include "tools/support/files.h"

namespace pyhip_aot::tools {

struct Scheme {
  enum class Weights : uint8_t {
    kPlain,
    kFp8Tensor,
    kFp8Row,
    kFp8Block,
    kMxfp4,
    kNvfp4,
    kInt8Tensor,
    kInt8Row,
    kInt4,
    kOther
  };

  Weights weights = Weights::kPlain;
  bool quantises_input = true;
  bool has_power_of_two_scales = false;
  bool has_static_input_scale = false;
  int64_t group = 0;          // of INT4; 0 for all of k
  bool is_reordered = false;  // by desc_act
  bool has_zeros = false;     // and not 8 for each group
  std::string name = {};      // of INT4's layout, or of a kind that no op takes

  bool operator==(const Scheme&) const = default;
};

// A weight matrix, by its name inside its layer.
struct Module {
  std::string name;
  Scheme scheme;
};

enum class Cut : uint8_t { kNone, kRows, kColumns };  // what tensor parallelism shares out

struct Attention {
  int64_t heads;
  int64_t kv_heads;
  int64_t head_size;
  int64_t window;       // keys that a query sees, itself among them; 0 for all
  int64_t chunk;        // a query sees only its own chunk of this many keys; 0 for none
  int64_t rotary_size;  // 0 if nothing is rotated
  std::string rotary_style;
  size_t rotation;  // among the model's
  double score_scale;
  std::string qk_norm;  // "none", "head", or "whole" for one norm over all heads
  std::vector<std::string> qk_norms;
  std::optional<std::string> sinks;
  bool is_causal;
  bool has_qkv_bias;
  bool has_output_bias;
  bool has_query_gate;
  int64_t kv_projections;   // 2; 1 where values are made from keys; 0 where another layer's serve
  std::vector<Module> qkv;  // three, or one that is stored joined
  Module output;
};

struct LatentAttention {
  int64_t heads;
  int64_t q_rank;  // 0 if queries are projected at once
  int64_t kv_rank;
  int64_t nope_size;
  int64_t rope_size;
  int64_t value_size;
  std::string rotary_style;
  size_t rotation;
  double score_scale;
  bool has_bias;
  std::vector<std::string> norms;  // of the low-rank query and of the latent
  Module q_down;
  Module q_up;
  Module kv_down;
  Module kv_up;
  Module output;
};

struct Mlp {
  int64_t width;
  std::string activation;
  bool is_gated;
  bool has_bias;
  std::vector<Module> up;  // gate and up, or one that is stored joined or has no gate
  Module down;
};

struct Experts {
  int64_t count;
  int64_t per_token;
  int64_t input_size;
  Mlp each;
  Module router;
  bool has_router_bias;
  bool routes_by_sigmoid;
  bool renormalises;
  bool weighs_input;  // and not each expert's result
  int64_t groups;
  int64_t groups_a_token;
  double routed_scale;
  std::vector<std::string> interleaved;  // tensors that hold all experts' up and down projections
};

// A product or a norm that belongs to none of the above, such as Mamba's projections.
struct OtherProduct {
  Module module;
  int64_t n;
  int64_t k;
  bool has_bias;
  Cut cut;
  int64_t copied_rows = 0;  // which every rank holds, beside its share of the rest
};

struct OtherNorm {
  std::string name;
  int64_t rows_a_token;
  int64_t columns;
  Cut cut;
};

// Work that no op does.
struct Gap {
  std::string instead_of;  // "attention", "cache", "routing", "experts" or "none"
  std::string what;
};

struct Layer {
  // By their modules' names.
  std::optional<std::string> norm_before_mixer;
  std::optional<std::string> norm_after_mixer;
  std::optional<std::string> norm_before_mlp;
  std::optional<std::string> norm_after_mlp;
  std::optional<Attention> attention;
  std::optional<LatentAttention> latent_attention;
  std::optional<Mlp> mlp;
  std::optional<Experts> experts;
  std::optional<Mlp> shared_expert;
  std::vector<OtherProduct> products;
  std::vector<OtherNorm> norms;
  std::vector<Gap> gaps;
};

inline constexpr const char* kHeadModule = "lm_head";

struct Model {
  std::string family;
  std::string dtype;  // as the file spells it; empty if it does not say
  std::string norm;   // "rms", "gemma" (which scales by 1 + weight) or "layer"
  double eps = 0;
  int64_t hidden = 0;
  int64_t context = 0;  // the longest sequence; 0 if it is not known
  std::string embedding;
  double embedding_scale = 1;
  std::string layers_module;
  std::vector<Layer> layers;
  std::vector<Rotation> rotations;
  std::optional<std::string> final_norm;
  std::optional<OtherProduct> head;  // its module is the embedding's if they are tied
  bool has_fp8_cache = false;
  std::vector<std::string> towers;   // for images or sound: "vision tower (27 layers)"
  std::vector<std::string> guesses;  // keys that took the defaults of a family that it is only like
  bool generates = false;            // the family is described well enough to be run
  std::set<std::string> obstacles;   // to running it, other than its calls'
  std::vector<std::string> unknown_keys;  // which might change what it computes

  int64_t vocabulary() const { return head ? head->n : 0; }
};

struct ModelOptions {
  std::string like;              // a model_type that overrules the file's
  std::optional<Scheme> scheme;  // overrules the file's quantisation
};

// Of a configuration that may have towers too.
const nlohmann::json& text_config_of(const nlohmann::json& whole);

bool is_model_config(const nlohmann::json& whole);

// "fp16" for a model of that type, and otherwise "bf16".
std::string activation_dtype(const Model& model);

// A model_type that no family describes is a UsageError. `file` places hf_quant_config.json.
Model read_model(const nlohmann::json& whole, const fs::path& file, const ModelOptions& options);

}  // namespace pyhip_aot::tools
