// What the cost model (runtime/select/cost_model.h) is told of a step and of a target.
#pragma once

#include <array>
#include <tuple>

#include "tools/plan/scope.h"

namespace pyhip_aot::tools {

struct StepNodes;

// The fields of a format::Work, in order.
struct WorkNodes {
  std::array<Node, 11> nodes;
  format::Start start;

  // `number` gives each node's register; or the node itself, to predict from a graph's values.
  template <class Number>
  format::Work describe(Number&& number) const {
    std::array<uint16_t, std::tuple_size_v<decltype(nodes)>> registers = {};
    for (size_t i = 0; i < nodes.size(); ++i) registers[i] = number(nodes[i]);
    return std::apply([&](auto... each) { return format::Work(each..., start); }, registers);
  }
};

WorkNodes compile_work(const StepNodes& step, bool is_first, Scope& variant_scope,
                       const Target& target);

format::Machine describe_machine(const Target& target);
format::ClusterGroups describe_cluster_groups(const Target& target);

}  // namespace pyhip_aot::tools
