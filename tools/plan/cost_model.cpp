#include "tools/plan/cost_model.h"

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;

constexpr int64_t kFillNs = 2000;

// A target's facts may replace these.
const Lets kDefaultFacts = {
    {"launch_ns", {"1500"}},
    {"overlapped_launch_ns", {"200"}},
    {"round_trip_ns", {"1100"}},
    {"wave_ns", {"300"}},  // to start a CU's blocks and to end them
    {"cache_gbps", {"4 * memory_gbps"}},
    {"large_cluster_percent", {"100"}},  // of the CUs, that clusters of over two blocks can fill
};

// A step's `work` may replace these.
const Lets kDefaultWork = {
    {"blocks", {"grid_blocks"}}, {"flops", {"0"}},          {"bytes", {"0"}},
    {"round_trips", {"1"}},      {"rate_percent", {"100"}},
};

// GFLOP/s and GB/s are also operations and bytes a nanosecond.
const Lets kModel = {
    {"usable_cus", {"cdiv(cus * (cluster_blocks > 2 ? large_cluster_percent : 100), 100)"}},
    // The busiest CU decides, which is what makes a partly filled last wave cost a whole one.
    {"cu_blocks", {"cdiv(grid_blocks, usable_cus)"}},
    {"tiles_each", {"is_persistent ? cdiv(blocks, grid_blocks) : 1"}},
    {"cu_tiles", {"cu_blocks * tiles_each"}},
    {"occupancy", {"max(1, min(shared_per_cu / (shared_bytes + 1024), threads_per_cu / threads))"}},
    {"waves", {"cdiv(cu_blocks, occupancy)"}},
    {"matrix_ns", {"cu_tiles * flops / max(1, matrix_gflops * rate_percent / 100 / full_cus)"}},
    {"cache_ns", {"cu_tiles * bytes / (cache_gbps / full_cus)"}},
    {"memory_ns", {"min(problem_bytes, blocks * bytes) / memory_gbps"}},
    {"latency_ns", {"waves * tiles_each * round_trips * round_trip_ns"}},
    {"bound_ns", {"max(max(matrix_ns, cache_ns), max(memory_ns, latency_ns))"}},
    // The lesser limits never hide entirely behind the greatest.
    {"busy_ns", {"(3 * bound_ns + matrix_ns + cache_ns + memory_ns + latency_ns) / 4"}},
    {"step_ns", {"(overlaps ? overlapped_launch_ns : launch_ns) + waves * wave_ns + busy_ns"}},
};

Node product(Graph& graph, const std::vector<Node>& axes) {
  return graph.operation(Multiply, axes[0], graph.operation(Multiply, axes[1], axes[2]));
}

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
  scope.define("grid_blocks", product(graph, step.grid));
  scope.define("cluster_blocks", product(graph, step.cluster));
  scope.define("is_persistent", graph.literal(find_named(step.spec->work, "blocks") != nullptr ? 1 : 0));
  scope.define("overlaps", graph.literal(step.spec->overlaps_previous ? 1 : 0));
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
