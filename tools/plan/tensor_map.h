// A TMA descriptor as nodes: what a manifest says of it, and the rest from its tensor.
#pragma once

#include "tools/plan/scope.h"

namespace pyhip_aot::tools {

// As the driver takes it, with the contiguous axis first.
struct TensorMapNodes {
  Node element_bytes = 0;
  Node swizzle_bytes = 0;
  Node l2_promotion_bytes = 0;
  std::vector<Node> shape = {};
  std::vector<Node> stride_bytes = {};
  std::vector<Node> box = {};
};

// `tensor` is null for a slice of the workspace.
TensorMapNodes compile_tensor_map(const TensorMapSpec& spec, const TensorSpec* tensor,
                                  Scope& scope);

// What the hardware requires of any map.
std::vector<Check> limits_of(const TensorMapNodes& map, const std::string& name, bool is_of_tensor,
                             Scope& scope);

}  // namespace pyhip_aot::tools
