#include "tools/plan/sieve.h"

#include <algorithm>

#include "runtime/program.h"

namespace pyhip_aot::tools {
namespace {

// Each rank outweighs those below it together: a preference that no problem can meet, one about the
// problem alone, and one about the parameters.
int64_t weight_of(const Graph& graph, Node preference) {
  constexpr int64_t kRank = 100;
  if (graph.is_literal(preference, 0)) return kRank * kRank;
  return graph.has_parameter(preference) ? 1 : kRank;
}

std::vector<Node> sources_of(const Graph::Definition& d) {
  if (d.kind == Graph::Kind::kOperation) return {d.a, d.b, d.c};
  return d.kind == Graph::Kind::kBaked ? std::vector{d.a} : std::vector<Node>();
}

// Moves what `node` needs from `pending` to `taken`, sources first.
void take_sources(const Graph& graph, Node node, std::vector<bool>& pending,
                  std::vector<Node>& taken) {
  if (!pending[node]) return;
  pending[node] = false;
  for (const Node source : sources_of(graph[node])) take_sources(graph, source, pending, taken);
  taken.push_back(node);
}

}  // namespace

Sieve::Sieve(const Graph& graph, const std::vector<Check>& checks,
             const std::vector<Node>& preferences)
    : graph_(graph) {
  std::vector<bool> pending(graph.size());
  for (Node node = 0; node < graph.size(); ++node) {
    pending[node] = graph[node].kind == Graph::Kind::kParameter ||
                    std::ranges::any_of(sources_of(graph[node]),
                                        [&](Node source) -> bool { return pending[source]; });
  }
  for (const Node node : preferences) stages_.push_back({node, weight_of(graph, node), {}});
  for (const Check& check : checks) stages_.push_back({check.condition, 0, {}});
  for (Stage& stage : stages_) {
    std::vector<bool> all = pending;
    take_sources(graph, stage.condition, all, stage.nodes);
  }
  std::ranges::stable_sort(stages_, {}, [](const Stage& stage) { return stage.nodes.size(); });
  for (Stage& stage : stages_) {
    stage.nodes.clear();
    take_sources(graph, stage.condition, pending, stage.nodes);
  }
  for (Node node = 0; node < graph.size(); ++node) take_sources(graph, node, pending, rest_);
}

std::optional<int64_t> Sieve::weigh(std::span<const int64_t> parameters, int64_t most,
                                    Values& values) const {
  int64_t weight = 0;
  for (const Stage& stage : stages_) {
    graph_.evaluate_again(stage.nodes, parameters, values);
    if (runtime::holds(values[stage.condition])) continue;
    weight += stage.weight;
    if (stage.weight == 0 || weight > most) return std::nullopt;
  }
  graph_.evaluate_again(rest_, parameters, values);
  return weight;
}

bool Sieve::may_fit(std::span<const int64_t> parameters, Values& values) const {
  return std::ranges::all_of(stages_, [&](const Stage& stage) {
    graph_.evaluate_again(stage.nodes, parameters, values);
    return stage.weight > 0 || values[stage.condition] != 0;
  });
}

}  // namespace pyhip_aot::tools
