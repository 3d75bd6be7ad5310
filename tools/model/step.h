// The op calls that one rank makes in one step of a model.
#pragma once

#include "tools/model/model.h"

namespace pyhip_aot::tools {

struct Step {
  std::string dtype;  // of activations and plain weights, by the ops' name for it
  int64_t tokens;
  bool is_prompt;  // the tokens are one sequence's, and not one from each of a batch
  int64_t context;
  int64_t page_size;
  int64_t tp = 1;
  int64_t ep = 1;
};

struct Call {
  using Fields = std::map<std::string, std::string>;

  int64_t layer;  // -1 outside the layers
  std::string name;
  std::string op;      // empty for work of a kind that no op does
  Fields fields = {};  // options at their defaults are left out, and so is the target's FP8 kind
  std::string obstacle = {};        // why the op cannot do it, where its manifest would not tell
  std::string difference = {};      // what the caller must do for the op to fit
  bool is_alternative = false;      // some servers make this call in place of others in the list
  std::vector<Call> products = {};  // of one expert, at an even share of the tokens
};

// In a layer's order. Element-wise work between ops, such as a scale or a sum, is not listed.
// Refuses a model that the ranks cannot share.
std::vector<Call> calls_of(const Model& model, const Step& step);

}  // namespace pyhip_aot::tools
