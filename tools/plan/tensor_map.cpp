#include "tools/plan/tensor_map.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;

constexpr int64_t kMaxBox = 256;
constexpr int64_t kMaxExtent = int64_t{1} << 32;
constexpr int64_t kStrideRange = int64_t{1} << 40;
constexpr int64_t kStrideUnit = 16;
constexpr int64_t kUsualPromotion = 128;

std::vector<Node> innermost_first(const std::vector<Expression>& axes, Scope& scope) {
  const std::vector<Node> nodes = scope.compile(axes);
  return {nodes.rbegin(), nodes.rend()};
}

// In elements. A map with the tensor's own shape has its strides too; any other is dense.
std::vector<Node> strides_of(const TensorMapSpec& spec, const TensorSpec* tensor,
                             const std::vector<Node>& shape, Scope& scope) {
  std::vector<Node> strides = innermost_first(spec.strides, scope);
  for (size_t axis = strides.size(); axis + 1 < shape.size(); ++axis) {
    if (spec.shape.empty() && axis < tensor->strides.size()) {
      strides.push_back(scope.lookup(tensor->strides[tensor->strides.size() - 1 - axis]));
    } else {
      strides.push_back(axis == 0 ? shape[0]
                                  : scope.graph().operation(Multiply, strides.back(), shape[axis]));
    }
  }
  return strides;
}

}  // namespace

TensorMapNodes compile_tensor_map(const TensorMapSpec& spec, const TensorSpec* tensor,
                                  Scope& scope) {
  Graph& graph = scope.graph();
  if (tensor == nullptr && (spec.shape.empty() || !spec.element_bytes))
    refuse("a tensor map of the workspace needs its shape and element_bytes");
  TensorMapNodes map = {.box = innermost_first(spec.box, scope)};
  if (spec.element_bytes) {
    map.element_bytes = scope.compile(*spec.element_bytes);
  } else {
    const Node dtype = scope.compile(tensor->dtype);
    map.element_bytes = graph.operation(Bytes, dtype, dtype);
  }
  map.shape = innermost_first(spec.shape.empty() ? tensor->shape : spec.shape, scope);
  map.shape.resize(map.box.size(), graph.literal(1));
  const Node unit = spec.has_strides_in_bytes ? graph.literal(1) : map.element_bytes;
  for (const Node stride : strides_of(spec, tensor, map.shape, scope)) {
    const bool is_never_taken = graph.is_literal(map.shape[map.stride_bytes.size() + 1], 1);
    map.stride_bytes.push_back(is_never_taken ? graph.literal(kStrideUnit)
                                              : graph.operation(Multiply, unit, stride));
  }
  map.swizzle_bytes = spec.swizzle_bytes ? scope.compile(*spec.swizzle_bytes)
                                         : graph.operation(Multiply, map.element_bytes, map.box[0]);
  const bool is_written = tensor != nullptr && tensor->access != format::Access::In;
  map.l2_promotion_bytes = spec.l2_promotion_bytes
                               ? scope.compile(*spec.l2_promotion_bytes)
                               : graph.literal(is_written ? 0 : kUsualPromotion);
  return map;
}

std::vector<Check> limits_of(const TensorMapNodes& map, const std::string& name, bool is_of_tensor,
                             Scope& scope) {
  Graph& graph = scope.graph();
  std::vector<Check> checks;
  const auto keep_within = [&](std::string_view what, Node value, int64_t least, int64_t most) {
    checks.push_back(
        {graph.within(value, least, most),
         sprint("{} of tensor map {} would be {{}}, outside {} to {}", what, name, least, most),
         {value}});
  };
  const Node unit = graph.literal(kStrideUnit);
  if (is_of_tensor) {
    checks.push_back({graph.operation(LessEqual, unit, scope.lookup("alignment")),
                      "a tensor map needs alignment=16"});
  }
  for (const Node extent : map.shape) keep_within("an extent", extent, 1, kMaxExtent);
  for (const Node extent : map.box) keep_within("the box", extent, 1, kMaxBox);
  for (const Node stride : map.stride_bytes) {
    keep_within("a stride", stride, 0, kStrideRange - 1);
    checks.push_back(
        {graph.divides(unit, stride),
         sprint("a stride of tensor map {} would be {{}} bytes, not a multiple of 16", name),
         {stride}});
  }
  return checks;
}

}  // namespace pyhip_aot::tools
