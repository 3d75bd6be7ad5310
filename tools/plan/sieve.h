// Tries many points of a variant's search space on one problem. Most fail a condition that takes
// few nodes to work out, so each condition evaluates only what it needs.
#pragma once

#include <optional>

#include "tools/plan/graph.h"

namespace pyhip_aot::tools {

class Sieve {
 public:
  Sieve(const Graph& graph, const std::vector<Check>& checks, const std::vector<Node>& preferences);

  // In these, `values` is the graph evaluated for the same problem, with any parameters.

  // The weight of the preferences that the point breaks, with `values` made its own. Nothing if it
  // breaks a check, or that weight is over `most`.
  std::optional<int64_t> weigh(std::span<const int64_t> parameters, int64_t most,
                               Values& values) const;

  // Whether no check is 0, where the problem is undefined.
  bool may_fit(std::span<const int64_t> parameters, Values& values) const;

 private:
  struct Stage {
    Node condition;
    int64_t weight;           // 0 for a check
    std::vector<Node> nodes;  // that have a parameter, and that no earlier stage evaluates
  };

  const Graph& graph_;
  std::vector<Stage> stages_;
  std::vector<Node> rest_;
};

}  // namespace pyhip_aot::tools
