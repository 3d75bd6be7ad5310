// Compiles a variant's launch plan into a graph, adding the checks that any launch must pass.
#include "runtime/program.h"
#include "tools/plan/signature.h"
#include "tools/plan/variant.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using enum format::Opcode;
using Varies = Graph::Varies;

constexpr int64_t kSliceAlignment = 256;
constexpr int64_t kMaxThreads = 1024;
constexpr int64_t kMaxGridYZ = 65535;
constexpr int64_t kMaxRounds = 1 << 20;

// What a general entry's prediction is marked up by for each preference that it breaks. One that no
// parameter could meet says that the variant is not meant for the problem.
constexpr int64_t kTilingDoubtPercent = 15;
constexpr int64_t kVariantDoubtPercent = 300;

class VariantCompiler {
 public:
  VariantCompiler(Catalog& catalog, const Manifest& manifest, const VariantSpec& spec,
                  const Target& target, VariantGraph& out)
      : catalog_(catalog),
        manifest_(manifest),
        spec_(spec),
        target_(target),
        fields_(fields_of(manifest)),
        out_(out),
        graph_(out.graph),
        scope_(graph_, target),
        constant_scope_(graph_, target) {}

  void compile() {
    out_.input_count = fields_.size() + 1;
    define_names(scope_, /*bakes_options=*/false);
    define_names(constant_scope_, /*bakes_options=*/true);
    scope_.require_names(spec_.needs);
    scope_.compile_all(spec_.lets);
    for (const Requirement& rule : spec_.requirements) {
      const Check check = scope_.compile(rule);
      if (graph_[check.condition].varies == Varies::kWithProblem) out_.takes_any_problem = false;
      require(check);
    }
    out_.doubt_percent = graph_.literal(0);
    for (const Requirement& rule : spec_.preferences)
      add_preference(scope_.compile(rule.condition));
    if (spec_.rounds) compile_rounds(*spec_.rounds);
    lay_out_workspace();
    for (const StepSpec& step : spec_.steps) {
      out_.steps.push_back(at_place(step.where, [&] { return compile_step(step); }));
    }
    for (const StepNodes& step : out_.steps)
      out_.work.push_back(compile_work(step, out_.work.empty(), scope_, target_));
    out_.machine = describe_machine(target_);
    out_.cluster_groups = describe_cluster_groups(target_);
    std::vector<Check> run_time_checks = out_.checks;
    std::erase_if(run_time_checks, [&](const Check& c) { return graph_.is_static(c.condition); });
    out_.fits = graph_.all_checks(run_time_checks);
  }

 private:
  void define_names(Scope& scope, bool bakes_options) {
    for (uint32_t i = 0; i < fields_.size(); ++i) {
      const std::string& name = fields_[i].name;
      const Node input = graph_.input(i, variation_of(fields_[i].kind));
      const Option* option = find_named(manifest_.options, name);
      if (bakes_options && option != nullptr && !option->is_minor) {
        scope.define_lazily(name, [this, name, input] { return bake(name, input); });
      } else {
        scope.define(name, input);
      }
    }
    scope.define("cus", graph_.input(fields_.size(), Varies::kWithProblem));
    if (spec_.rounds) scope.define("round", graph_.operation(Max, round(), graph_.literal(0)));
    for (uint32_t i = 0; i < spec_.parameters.size(); ++i) {
      scope.define(spec_.parameters[i].name, graph_.parameter(i));
      learn_symbols(spec_.parameters[i].search);
    }
    for (const Option& option : manifest_.options) learn_symbols(option.choices);
    scope.define(manifest_.lets);
    scope.define(spec_.lets);
  }

  Node round() { return graph_.input(out_.input_count, Varies::kWithProblem); }

  void compile_rounds(const Expression& expression) {
    const Node one = graph_.literal(1);
    const Node rounds = graph_.operation(Max, scope_.compile(expression), one);
    out_.rounds = rounds;
    out_.no_round = graph_.literal(-1);
    require({graph_.within(rounds, 1, kMaxRounds),
             sprint("it would take {{}} rounds, and the limit is {}", kMaxRounds),
             {rounds}});
    require({graph_.implies(graph_.operation(Less, one, rounds),
                            graph_.operation(Less, out_.no_round, round())),
             "it takes {} rounds, which this library is too old to run",
             {rounds}});
  }

  void add_preference(Node condition) {
    out_.preferences.push_back(condition);
    const Node none = graph_.literal(0);
    const Node doubt = graph_.literal(graph_.has_parameter(condition) ? kTilingDoubtPercent
                                                                      : kVariantDoubtPercent);
    out_.doubt_percent =
        graph_.operation(Add, out_.doubt_percent, graph_.operation(Choose, condition, none, doubt));
  }

  void learn_symbols(const std::vector<Choice>& choices) {
    for (const Choice& choice : choices) {
      if (!parse_integer(choice.name)) graph_.symbol(choice.name);
    }
  }

  void require(Check check) {
    const auto is_same = [&](const Check& known) { return known.condition == check.condition; };
    if (graph_.is_literal(check.condition, 1) || std::ranges::any_of(out_.checks, is_same)) return;
    out_.checks.push_back(std::move(check));
  }

  // A static condition is judged at plan time, for any configuration that builds the step.
  void require(const StepNodes& step, Check check) {
    const Node applies = graph_.is_static(check.condition) ? step.is_built : step.active;
    if (!graph_.is_literal(check.condition, 1))
      check.condition = graph_.implies(applies, check.condition);
    require(std::move(check));
  }

  Node bake(const std::string& name, Node source) {
    if (graph_.is_static(source)) return source;
    const Node baked = graph_.baked(source);
    if (std::ranges::none_of(out_.baked, [&](const NamedNode& n) { return n.node == baked; })) {
      out_.baked.push_back({name, baked});
      require({graph_.operation(Equal, source, baked),
               sprint("it is built for {0}={{}}, not {0}={{}}", name),
               {baked, source}});
    }
    return baked;
  }

  void lay_out_workspace() {
    Node end = graph_.literal(0);
    const Node alignment = graph_.literal(kSliceAlignment);
    for (const auto& [name, size] : spec_.workspace) {
      if (find_named(manifest_.tensors, name) != nullptr || name == "null") {
        throw LocatedError(sprint("{}: the name {} is already taken", size.where, name));
      }
      const Node offset =
          graph_.operation(Multiply, graph_.operation(CeilDivide, end, alignment), alignment);
      const Node bytes = scope_.compile(size);
      end = graph_.operation(Add, offset, bytes);
      out_.workspace.push_back({name, offset, bytes});
      require({graph_.operation(LessEqual, offset, end),
               sprint("its workspace slice {} would have {{}} bytes", name),
               {bytes}});
      if (!spec_.needs_workspace && !graph_.is_literal(bytes, 0)) out_.takes_any_problem = false;
    }
    out_.workspace_bytes = end;
  }

  const SliceNodes& slice(const std::string& name) const {
    const SliceNodes* found = find_named(out_.workspace, name);
    if (found == nullptr) refuse("{} is neither a tensor nor a workspace slice", name);
    return *found;
  }

  StepNodes compile_step(const StepSpec& spec) {
    StepNodes step = {};
    step.spec = &spec;
    const Node when = scope_.compile(spec.when);
    step.is_built = graph_.is_static(when) ? when : graph_.literal(1);
    require({graph_.operation(Equal, when, when), "the `when` of a step is undefined"});
    if (!spec.fill.empty()) {
      step.filled = slice(spec.fill);
      step.active = graph_.all({when, step.filled.bytes});
      return step;
    }
    step.kernel = &catalog_.kernel(manifest_, spec.kernel);
    step.active = when;
    step.waits_at_entry = !spec.overlaps_previous && step.kernel->form == KernelForm::kTemplate &&
                          target_.fact("overlaps_launches") != 0;
    compile_kernel(step);
    compile_grid(step);
    for (const Binding& binding : spec.arguments) {
      if (find_named(step.kernel->arguments, binding.name) != nullptr) continue;
      refuse("kernel {} has no argument {}", spec.kernel, binding.name);
    }
    for (const ArgumentSpec& argument : step.kernel->arguments) {
      const Binding* bound = find_named(spec.arguments, argument.name);
      const Binding binding = bound != nullptr ? *bound : Binding{argument.name, {argument.name}};
      step.arguments.push_back(compile_argument(step, argument, binding));
    }
    return step;
  }

  void compile_kernel(StepNodes& step) {
    const KernelSpec& kernel = *step.kernel;
    for (const NamedExpression& constant : step.spec->constants) {
      if (contains(kernel.constants, constant.name)) continue;
      refuse("kernel {} has no constant {}", kernel.name, constant.name);
    }
    Scope scope(graph_, target_);
    for (const std::string& name : kernel.constants) {
      const NamedExpression* bound = find_named(step.spec->constants, name);
      const Node value = bake(name, bound != nullptr ? constant_scope_.compile(bound->value)
                                                     : constant_scope_.lookup(name));
      step.constants.push_back(value);
      scope.define(name, value);
      require(step, {graph_.within(value, INT32_MIN, INT32_MAX),
                     sprint("the constant {}={{}} does not fit 32 bits", name),
                     {value}});
    }
    scope.define(kernel.lets);
    scope.require_names(kernel.needs);
    scope.compile_all(kernel.lets);
    for (const Requirement& rule : kernel.requirements) require(step, scope.compile(rule));
    step.threads = scope.compile(kernel.threads);
    step.shared_bytes = scope.compile(kernel.shared_bytes.value_or(Expression{"0"}));
    step.blocks_per_cu = scope.compile(kernel.blocks_per_cu);
    const Node shared_limit = graph_.literal(target_.fact("shared_limit"));
    require(step, {graph_.within(step.threads, 1, kMaxThreads),
                   sprint("a block would have {{}} threads, and the limit is {}", kMaxThreads),
                   {step.threads}});
    require(step,
            {graph_.between(step.shared_bytes, graph_.literal(0), shared_limit),
             sprint("the tile needs {{}} bytes of LDS (shared memory), and {} has {{}}; use a "
                    "smaller tile or fewer stages",
                    target_.architecture),
             {step.shared_bytes, shared_limit}});
  }

  void compile_grid(StepNodes& step) {
    step.grid = scope_.compile(step.spec->grid);
    step.cluster = scope_.compile(step.spec->cluster);
    Node most_x = graph_.literal(INT32_MAX);
    if (target_.family != "nvidia") {  // HIP counts a grid in threads, in 32 bits
      most_x = graph_.operation(Min, most_x,
                                graph_.operation(Divide, graph_.literal(UINT32_MAX), step.threads));
    }
    Node cluster_blocks = graph_.literal(1);
    for (size_t axis = 0; axis < 3; ++axis) {
      const Node most = axis == 0 ? most_x : graph_.literal(kMaxGridYZ);
      require(step, {graph_.between(step.grid[axis], graph_.literal(0), most),
                     "its grid would be {} blocks along one axis, and the limit is {}",
                     {step.grid[axis], most}});
      require(step, {graph_.divides(step.cluster[axis], step.grid[axis]),
                     "a cluster of {} does not divide a grid of {}",
                     {step.cluster[axis], step.grid[axis]}});
      cluster_blocks = graph_.operation(Multiply, cluster_blocks, step.cluster[axis]);
    }
    require(step, {graph_.within(cluster_blocks, 1,
                                 std::max<int64_t>(target_.fact("largest_cluster"), 1)),
                   sprint("{} has no clusters of {{}} blocks", target_.architecture),
                   {cluster_blocks}});
    step.active = graph_.all({step.active, step.grid[0], step.grid[1], step.grid[2]});
  }

  bool is_small_dim(Node node) const {
    const Graph::Definition& definition = graph_[node];
    return definition.kind == Graph::Kind::kInput &&
           static_cast<size_t>(definition.number) < manifest_.dims.size() &&
           manifest_.dims[definition.number].max <= INT32_MAX;
  }

  void require_range(const StepNodes& step, const std::string& what, Node value, int64_t least,
                     int64_t most) {
    if (is_small_dim(value) && least <= 0 && most >= INT32_MAX) return;
    require(step, {graph_.within(value, least, most),
                   sprint("{} would be {{}}, outside {} to {}", what, least, most),
                   {value}});
  }

  ArgumentNodes compile_argument(const StepNodes& step, const ArgumentSpec& spec,
                                 const Binding& binding) {
    using enum ArgumentSpec::Kind;
    if ((spec.kind == kTensorMap) != binding.tensor_map.has_value()) {
      refuse("argument {} {} a tensor map", spec.name,
             spec.kind == kTensorMap ? "needs" : "is not");
    }
    ArgumentNodes argument = {&spec};
    if (spec.kind == kPointer || spec.kind == kTensorMap) {
      argument.pointer = compile_pointer(step, spec, binding);
      if (!binding.tensor_map) return argument;
      if (target_.fact("has_tma") == 0) refuse("{} has no tensor maps", target_.architecture);
      const TensorSpec* tensor = find_named(manifest_.tensors, trim(binding.value.text));
      argument.map = compile_tensor_map(*binding.tensor_map, tensor, scope_);
      for (const Check& check : limits_of(argument.map, spec.name, tensor != nullptr, scope_))
        require(step, check);
      return argument;
    }
    const bool is_scalar = find_named(manifest_.scalars, trim(binding.value.text)) != nullptr;
    if ((spec.kind == kF32) != is_scalar) {
      refuse("argument {}: an f32 takes one of the op's scalars, and nothing else does", spec.name);
    }
    const Node value = argument.value = scope_.compile(binding.value);
    const std::string what = "argument " + spec.name;
    if (spec.kind == kI32) require_range(step, what, value, INT32_MIN, INT32_MAX);
    if (spec.kind == kU32) require_range(step, what, value, 0, UINT32_MAX);
    if (spec.kind == kI64 && graph_[value].kind != Graph::Kind::kInput) {
      require(step, {graph_.operation(Equal, value, value), what + " would pass 64 bits"});
    }
    return argument;
  }

  PointerNodes compile_pointer(const StepNodes& step, const ArgumentSpec& spec,
                               const Binding& binding) {
    const std::string name(trim(binding.value.text));
    const Node offset = scope_.compile(binding.offset);
    require_range(step, "the offset of " + spec.name, offset, 0, INT64_MAX);
    if (name == "null") return {format::Base::Null, 0, offset};
    const TensorSpec* tensor = find_named(manifest_.tensors, name);
    if (tensor == nullptr) {
      return {format::Base::Workspace, 0, graph_.operation(Add, slice(name).offset, offset)};
    }
    if (spec.kind == ArgumentSpec::Kind::kPointer && !spec.is_const &&
        tensor->access == format::Access::In) {
      refuse("tensor {} is an input, so argument {} must point to const", name, spec.name);
    }
    return {format::Base::Tensor, static_cast<uint8_t>(tensor - manifest_.tensors.data()), offset};
  }

  Catalog& catalog_;
  const Manifest& manifest_;
  const VariantSpec& spec_;
  const Target& target_;
  std::vector<FieldSpec> fields_;
  VariantGraph& out_;
  Graph& graph_;
  Scope scope_;
  Scope constant_scope_;  // the same names, but a major option that is used gets baked in
};

}  // namespace

VariantGraph compile_variant(Catalog& catalog, const Manifest& manifest, const VariantSpec& spec,
                             const Target& target) {
  VariantGraph nodes;
  at_place(sprint("{}: variant {}", spec.steps[0].where, spec.name),
           [&] { VariantCompiler(catalog, manifest, spec, target, nodes).compile(); });
  return nodes;
}

}  // namespace pyhip_aot::tools
