#include "tools/plan/cost_model.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;

constexpr int64_t kFillNs = 2000;

// A target's facts may replace these.
const Lets kDefaultFacts = {
    {"launch_ns", {"2000"}},
    {"round_trip_ns", {"600"}},
    {"cache_gbps", {"3 * memory_gbps"}},
};

// A step's `work` may replace these.
const Lets kDefaultWork = {
    {"blocks", {"grid_blocks"}}, {"flops", {"0"}},          {"bytes", {"0"}},
    {"round_trips", {"1"}},      {"rate_percent", {"100"}},
};

// GFLOP/s and GB/s are also operations and bytes a nanosecond.
const Lets kModel = {
    // The busiest CU decides, which is what makes a partly filled last wave cost a whole one.
    {"blocks_in_turn", {"cdiv(blocks, cus)"}},
    {"occupancy", {"max(1, min(shared_per_cu / max(shared_bytes, 1), threads_per_cu / threads))"}},
    {"waves", {"cdiv(blocks_in_turn, min(occupancy, cdiv(grid_blocks, cus)))"}},
    {"matrix_ns",
     {"blocks_in_turn * flops / max(1, matrix_gflops * rate_percent / 100 / full_cus)"}},
    {"cache_ns", {"blocks_in_turn * bytes / (cache_gbps / full_cus)"}},
    {"memory_ns", {"min(problem_bytes, blocks * bytes) / memory_gbps"}},
    {"latency_ns", {"waves * round_trips * round_trip_ns"}},
    {"bound_ns", {"max(max(matrix_ns, cache_ns), max(memory_ns, latency_ns))"}},
    // The lesser limits never hide entirely behind the greatest.
    {"step_ns",
     {"launch_ns + bound_ns + (matrix_ns + cache_ns + memory_ns + latency_ns - bound_ns) / 8"}},
};

Node predict_step_ns(const StepNodes& step, Node problem_bytes, Scope& variant_scope,
                     const Target& target) {
  Graph& graph = variant_scope.graph();
  if (step.kernel == nullptr) return graph.literal(kFillNs);
  Scope scope(graph, target);
  for (const NamedExpression& work : step.spec->work) {
    if (find_named(kDefaultWork, work.name) == nullptr) {
      throw LocatedError(sprint("{}: unknown key {} (the keys here are {})", work.value.where,
                                work.name, names_of(kDefaultWork)));
    }
    scope.define(work.name, variant_scope.compile(work.value));
  }
  for (const Lets& defaults : {kDefaultFacts, kDefaultWork}) {
    for (const NamedExpression& let : defaults) {
      if (!scope.has(let.name)) scope.define({let});
    }
  }
  scope.define("cus", variant_scope.lookup("cus"));
  scope.define("full_cus", graph.literal(target.cus));
  scope.define("problem_bytes", problem_bytes);
  scope.define("threads", step.threads);
  scope.define("shared_bytes", step.shared_bytes);
  scope.define("grid_blocks",
               graph.operation(Multiply, step.grid[0],
                               graph.operation(Multiply, step.grid[1], step.grid[2])));
  scope.define(kModel);
  return scope.lookup("step_ns");
}

}  // namespace

Node predict_ns(const std::vector<StepNodes>& steps, Node problem_bytes, Scope& variant_scope,
                const Target& target) {
  Graph& graph = variant_scope.graph();
  Node total = graph.literal(0);
  for (const StepNodes& step : steps) {
    const Node time = predict_step_ns(step, problem_bytes, variant_scope, target);
    total =
        graph.operation(Add, total, graph.operation(Choose, step.active, time, graph.literal(0)));
  }
  return total;
}

}  // namespace pyhip_aot::tools
