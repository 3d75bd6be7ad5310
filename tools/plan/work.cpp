#include "tools/plan/work.h"

#include "tools/plan/variant.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;

// The keys of a step's `work`, with their defaults.
const Lets kWork = {{"blocks", {"grid_blocks"}}, {"flops", {"0"}},        {"bytes", {"0"}},
                    {"round_trips", {"1"}},      {"in_flight", {"1"}},    {"rate_percent", {"100"}},
                    {"overhead_ns", {"0"}},      {"waves_per_cu", {"16"}}};

// Registers are not known until a kernel is compiled, so `work` says how many waves they allow.
const Expression kOccupancy = {
    "max(1, min(shared_per_cu / max(shared_bytes + shared_reserved, 1), max(blocks_per_cu, "
    "waves_per_cu * "
    "wave_size / threads)))"};

Node product(Graph& graph, const std::vector<Node>& axes) {
  Node result = graph.literal(1);
  for (const Node axis : axes) result = graph.operation(Multiply, result, axis);
  return result;
}

float fact(const Target& target, const char* name,
           std::optional<int64_t> otherwise = std::nullopt) {
  const int64_t value = target.facts.contains(name) ? target.facts.at(name) : otherwise.value_or(0);
  if (value <= 0)
    refuse("the target {} needs a positive {} among its facts", target.architecture, name);
  return static_cast<float>(value);
}

}  // namespace

WorkNodes compile_work(const StepNodes& step, bool is_first, Scope& variant_scope,
                       const Target& target) {
  Graph& graph = variant_scope.graph();
  Scope scope(graph, target);
  for (const NamedExpression& work : step.spec->work) {
    if (find_named(kWork, work.name) == nullptr) {
      throw LocatedError(sprint("{}: unknown key {} (the keys here are {})", work.value.where,
                                work.name, names_of(kWork)));
    }
    scope.define(work.name, variant_scope.compile(work.value));
  }
  for (const NamedExpression& otherwise : kWork) {
    if (!scope.has(otherwise.name)) scope.define({otherwise});
  }
  const bool is_fill = step.kernel == nullptr;
  scope.define("threads", is_fill ? graph.literal(1) : step.threads);
  scope.define("shared_bytes", is_fill ? graph.literal(0) : step.shared_bytes);
  scope.define("blocks_per_cu", is_fill ? graph.literal(1) : step.blocks_per_cu);
  scope.define("grid_blocks", product(graph, step.grid));

  WorkNodes work = {{step.active, scope.lookup("grid_blocks"), product(graph, step.cluster),
                     scope.compile(kOccupancy), scope.lookup("blocks"), scope.lookup("flops"),
                     scope.lookup("bytes"), scope.lookup("round_trips"), scope.lookup("in_flight"),
                     scope.lookup("rate_percent"), scope.lookup("overhead_ns")},
                    format::Start::AfterPrevious};
  if (step.spec->overlaps_previous)
    work.start = is_first ? format::Start::DuringCall : format::Start::DuringStep;
  return work;
}

// GFLOP/s and GB/s are also operations and bytes a nanosecond.
format::Machine describe_machine(const Target& target) {
  const auto cus = static_cast<float>(target.cus);
  const float memory_gbps = fact(target, "memory_gbps");
  return {
      fact(target, "matrix_gflops") / cus * (fact(target, "sustained_matrix_percent", 100) / 100),
      fact(target, "cache_gbps", 4 * static_cast<int64_t>(memory_gbps)) / cus,
      memory_gbps * (fact(target, "sustained_memory_percent", 100) / 100),
      fact(target, "launch_ns", 1500),
      fact(target, "round_trip_ns", 1000),
      fact(target, "tile_ns", 300),
      fact(target, "large_cluster_percent", 100) / 100};
}

format::ClusterGroups describe_cluster_groups(const Target& target) {
  const auto usual = static_cast<uint16_t>(fact(target, "cluster_group_cus", 16));
  return {usual, static_cast<uint16_t>(fact(target, "wide_cluster_group_cus", usual))};
}

}  // namespace pyhip_aot::tools
