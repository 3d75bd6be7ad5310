// A manifest's variant compiled for one target, and the configurations that it gives.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/plan/sieve.h"
#include "tools/plan/tensor_map.h"
#include "tools/plan/work.h"

namespace pyhip_aot::tools {

struct NamedNode {
  std::string name;
  Node node;
};

struct PointerNodes {
  format::Base base;
  uint8_t tensor;
  Node offset;
};

struct ArgumentNodes {
  const ArgumentSpec* spec = nullptr;
  Node value = 0;  // of a scalar
  PointerNodes pointer = {};
  TensorMapNodes map = {};
};
struct SliceNodes {
  std::string name;
  Node offset;
  Node bytes;
};

struct StepNodes {
  const StepSpec* spec;
  const KernelSpec* kernel;  // null for a fill
  Node is_built;             // static: false where the configuration can never run the step
  Node active;
  bool waits_at_entry;  // see KernelInstance
  SliceNodes filled;
  std::vector<Node> constants;
  Node threads;
  Node shared_bytes;
  Node blocks_per_cu;
  std::vector<Node> grid;
  std::vector<Node> cluster;
  std::vector<ArgumentNodes> arguments;
};

// Its inputs are a resolved problem's fields, then the CU count. The round follows, in the place of
// the first constant.
struct VariantGraph {
  Graph graph;
  uint32_t input_count = 0;
  std::vector<NamedNode> baked;
  std::vector<Check> checks;
  std::vector<Node> preferences;
  Node doubt_percent = 0;  // for those that are broken
  std::vector<SliceNodes> workspace;
  Node workspace_bytes = 0;
  std::optional<Node> rounds;
  Node no_round = 0;  // what a runtime that knows no rounds finds in that place
  std::vector<StepNodes> steps;
  std::vector<WorkNodes> work;
  format::Machine machine;
  format::ClusterGroups cluster_groups;
  Node fits = 0;  // the checks that depend on the problem, together
  bool takes_any_problem = true;
};

VariantGraph compile_variant(Catalog& catalog, const Manifest& manifest, const VariantSpec& spec,
                             const Target& target);

// One source file and one code object.
struct KernelInstance {
  std::string name;
  const KernelSpec* spec;
  std::vector<Choice> constants;  // each named by its value's spelling
  int64_t threads;
  int64_t shared_bytes;
  int64_t blocks_per_cu;
  bool waits_at_entry;  // the generator adds the wait that lets its launch overlap the last kernel
};

class Variant;

struct Config {
  std::string name;
  const Variant* variant = nullptr;
  std::vector<int64_t> parameters;
  std::vector<int64_t> constants;
  std::vector<std::optional<KernelInstance>> kernels;  // one a step
  std::string main_kernel;
};

class Variant {
 public:
  Variant(Catalog& catalog, const Manifest& manifest, const VariantSpec& spec,
          const Target& target);
  Variant(const Variant&) = delete;
  Variant& operator=(const Variant&) = delete;

  const VariantSpec& spec() const { return spec_; }
  const VariantGraph& nodes() const { return nodes_; }
  const Sieve& sieve() const { return sieve_; }

  // Parameters that are not given take their defaults.
  std::vector<int64_t> parse_parameters(const ParameterTexts& texts) const;
  ParameterTexts spell_parameters(std::span<const int64_t> parameters) const;

  // The first check that `values` break. With `lenient`, an undefined one does not count.
  const Check* first_broken(const Values& values, bool lenient = false) const;

  float predict_ns(const Values& values, int64_t cus, int64_t problem_bytes) const;

  // `values` is the graph evaluated with `parameters`, and breaks no check.
  Config configure(std::span<const int64_t> parameters, const Values& values) const;

  std::unique_ptr<format::VariantT> describe() const;

 private:
  std::unique_ptr<format::VariantT> describe(std::vector<Node>& constants) const;
  KernelInstance instantiate(const StepNodes& step, const Values& values) const;
  std::string label(const std::string& name, int64_t value) const;

  std::string op_;
  const VariantSpec& spec_;
  VariantGraph nodes_;
  Sieve sieve_{nodes_.graph, nodes_.checks, nodes_.preferences};
  std::vector<Node> constants_;
  std::vector<format::Work> work_;  // by node, not by register
};

}  // namespace pyhip_aot::tools
