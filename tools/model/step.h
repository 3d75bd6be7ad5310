// The op calls that one rank makes in one step of a model.
#pragma once

#include "tools/model/operands.h"

namespace pyhip_aot::tools {

inline constexpr int64_t kPageSize = 64;
inline constexpr int64_t kUsualContext = 4096;

// Stands in a field for the target's own kind of FP8.
inline constexpr const char* kTargetFp8 = "fp8";

enum class Caller : uint8_t {
  kServers,  // an op for each part of a layer, in each of the forms that servers use
  kGenerate  // the one form that `generate` runs, which fuses what the ops can
};

struct Step {
  std::string dtype;  // of activations and plain weights, by the ops' name for it
  int64_t tokens;
  bool is_prompt;  // the tokens are parts of prompts, and not one from each of a batch
  int64_t sequences;
  int64_t longest_query;
  int64_t context;  // keys that a row of the page table has room for
  int64_t pages;
  int64_t tp = 1;
  int64_t ep = 1;
  Caller caller = Caller::kServers;
  int64_t first_sequence = 0;     // of the batch, in a step of prompts
  double repetition_penalty = 1;  // 1 for none
  bool joins_own_terms = true;    // a checkpoint's joined modules agree in desc_act's order and
                                  // in NVFP4's global scale
  bool keeps_products = false;    // each is written as it is, for a check to read
};

struct Call {
  using Fields = std::map<std::string, std::string>;
  using Tensors = std::map<std::string, Operand>;

  int64_t layer;  // -1 outside the layers
  std::string name;
  std::string op;       // empty for work of a kind that no op does
  Fields fields = {};   // dimensions, and options that are not at their defaults
  Fields details = {};  // strides and scalars, which no row holds
  Tensors tensors = {};
  std::vector<Weight> weights = {};
  std::string obstacle = {};        // why the op cannot do it, where its manifest would not tell
  std::string difference = {};      // what the caller must do for the op to fit
  bool is_of_head = false;          // it follows from the sequences' last hidden states alone
  std::vector<Call> products = {};  // of one expert, at an even share of the tokens
};

// Ever larger page tables, in keys, up to one for the model's longest sequence.
std::vector<int64_t> contexts_of(const Model& model);

// A prompt of one sequence, or a batch, with a cache that holds `context` keys of each.
Step plain_step(const std::string& dtype, int64_t tokens, bool is_prompt, int64_t context);

// In the order in which they run. Refuses a model that the ranks cannot share. The tensors are
// right for Caller::kGenerate, where the model's family generates.
std::vector<Call> calls_of(const Model& model, const Step& step);

}  // namespace pyhip_aot::tools
