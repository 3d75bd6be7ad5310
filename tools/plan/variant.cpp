#include "tools/plan/variant.h"

#include "runtime/select/cost_model.h"
#include "tools/plan/program_writer.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

int64_t parse_parameter(const Parameter& parameter, const std::string& text) {
  if (const Choice* choice = find_named(parameter.search, text)) return choice->value;
  if (!parameter.range) {
    refuse("{}={} is not one of {}", parameter.name, text, names_of(parameter.search));
  }
  const auto [least, most] = *parameter.range;
  const std::optional<int64_t> value = parse_integer(text);
  if (!value || *value < least || *value > most) {
    refuse("{}={} is not a whole number from {} to {}", parameter.name, text, least, most);
  }
  return *value;
}

format::Pointer describe_pointer(const PointerNodes& pointer, ProgramWriter& write) {
  return {pointer.base, pointer.tensor, write(pointer.offset)};
}

std::unique_ptr<format::Extent> describe_extent(const std::vector<Node>& axes,
                                                ProgramWriter& write) {
  const std::vector<uint16_t> registers = write(axes);
  return std::make_unique<format::Extent>(registers[0], registers[1], registers[2]);
}

void describe_argument(const ArgumentNodes& argument, ProgramWriter& write,
                       format::DispatchT& out) {
  using enum ArgumentSpec::Kind;
  const ArgumentSpec& spec = *argument.spec;
  if (spec.kind == kPointer) {
    out.pointers.emplace_back(spec.offset, describe_pointer(argument.pointer, write));
  } else if (spec.kind == kTensorMap) {
    auto& map = *out.tensor_maps.emplace_back(std::make_unique<format::TensorMapArgumentT>());
    map.position = spec.offset;
    map.pointer = std::make_unique<format::Pointer>(describe_pointer(argument.pointer, write));
    map.element_bytes = write(argument.map.element_bytes);
    map.shape = write(argument.map.shape);
    map.stride_bytes = write(argument.map.stride_bytes);
    map.box = write(argument.map.box);
    map.swizzle_bytes = write(argument.map.swizzle_bytes);
    map.l2_promotion_bytes = write(argument.map.l2_promotion_bytes);
  } else {
    out.scalars.emplace_back(spec.offset, spec.kind == kI64 ? 8 : 4, write(argument.value));
  }
}

std::unique_ptr<format::StepT> describe_step(const StepNodes& nodes, ProgramWriter& write) {
  auto step = std::make_unique<format::StepT>();
  step->active = write(nodes.active);
  if (nodes.kernel == nullptr) {
    step->fill = std::make_unique<format::FillT>();
    step->fill->pointer =
        std::make_unique<format::Pointer>(format::Base::Workspace, 0, write(nodes.filled.offset));
    step->fill->bytes = write(nodes.filled.bytes);
    step->fill->value = nodes.spec->fill_value;
    return step;
  }
  step->dispatch = std::make_unique<format::DispatchT>();
  step->dispatch->grid = describe_extent(nodes.grid, write);
  step->dispatch->cluster = describe_extent(nodes.cluster, write);
  step->dispatch->overlaps_previous = nodes.spec->overlaps_previous || nodes.waits_at_entry;
  for (const ArgumentNodes& argument : nodes.arguments)
    describe_argument(argument, write, *step->dispatch);
  return step;
}

}  // namespace

Variant::Variant(Catalog& catalog, const Manifest& manifest, const VariantSpec& spec,
                 const Target& target)
    : op_(manifest.name), spec_(spec), nodes_(compile_variant(catalog, manifest, spec, target)) {
  at_place(spec.steps[0].where, [&] { describe(constants_); });
  for (const WorkNodes& work : nodes_.work) work_.push_back(work.describe(std::identity()));
}

float Variant::predict_ns(const Values& values, int64_t cus, int64_t problem_bytes) const {
  return runtime::predict_ns(work_, values, {nodes_.machine, nodes_.cluster_groups}, cus,
                             problem_bytes);
}

std::vector<int64_t> Variant::parse_parameters(const ParameterTexts& texts) const {
  for (const auto& [name, text] : texts) {
    if (find_named(spec_.parameters, name) != nullptr) continue;
    refuse("unknown parameter {}={}: variant {} has {}", name, text, spec_.name,
           names_of(spec_.parameters));
  }
  std::vector<int64_t> values;
  for (const Parameter& parameter : spec_.parameters) {
    const auto text = texts.find(parameter.name);
    values.push_back(text != texts.end() ? parse_parameter(parameter, text->second)
                                         : parameter.search[0].value);
  }
  return values;
}

ParameterTexts Variant::spell_parameters(std::span<const int64_t> parameters) const {
  ParameterTexts texts;
  for (size_t i = 0; i < parameters.size(); ++i) {
    texts[spec_.parameters[i].name] = nodes_.graph.spell(parameters[i]);
  }
  return texts;
}

const Check* Variant::first_broken(const Values& values, bool lenient) const {
  for (const Check& check : nodes_.checks) {
    const bool may_be_undefined = lenient && !nodes_.graph.is_static(check.condition);
    const int64_t value = values[check.condition];
    if (may_be_undefined ? value == 0 : !runtime::holds(value)) return &check;
  }
  return nullptr;
}

// "bf16" for a symbol, and "bm128" for block_m=128.
std::string Variant::label(const std::string& name, int64_t value) const {
  if (nodes_.graph.symbols().contains(value)) return nodes_.graph.spell(value);
  std::string initials;
  for (const std::string& word : split(name, "_")) initials += word[0];
  return value < 0 ? sprint("{}neg{}", initials, -value) : sprint("{}{}", initials, value);
}

KernelInstance Variant::instantiate(const StepNodes& step, const Values& values) const {
  KernelInstance kernel = {.name = sprint("{}_{}", step.kernel->op, step.kernel->name),
                           .spec = step.kernel,
                           .constants = {},
                           .threads = values[step.threads],
                           .shared_bytes = values[step.shared_bytes],
                           .blocks_per_cu = values[step.blocks_per_cu],
                           .waits_at_entry = step.waits_at_entry};
  for (size_t i = 0; i < step.constants.size(); ++i) {
    const int64_t value = values[step.constants[i]];
    kernel.constants.push_back({nodes_.graph.spell(value), value});
    kernel.name += "_" + label(step.kernel->constants[i], value);
  }
  return kernel;
}

Config Variant::configure(std::span<const int64_t> parameters, const Values& values) const {
  Config config = {
      sprint("{}.{}", op_, spec_.name), this, {parameters.begin(), parameters.end()}, {}, {}, ""};
  for (const auto& [name, node] : nodes_.baked) config.name += "." + label(name, values[node]);
  for (size_t i = 0; i < parameters.size(); ++i) {
    config.name += "." + label(spec_.parameters[i].name, parameters[i]);
  }
  for (const Node node : constants_) config.constants.push_back(values[node]);

  // The kernel with the most constants is the one that the row tunes.
  size_t most_constants = 0;
  for (const StepNodes& step : nodes_.steps) {
    std::optional<KernelInstance>& slot = config.kernels.emplace_back();
    if (step.kernel == nullptr || !runtime::holds(values[step.is_built])) continue;
    const KernelInstance& kernel = slot.emplace(instantiate(step, values));
    if (config.main_kernel.empty() || kernel.constants.size() > most_constants) {
      config.main_kernel = kernel.name;
      most_constants = kernel.constants.size();
    }
  }
  if (config.main_kernel.empty()) refuse("{} would launch no kernel", config.name);
  return config;
}

std::unique_ptr<format::VariantT> Variant::describe() const {
  std::vector<Node> constants;
  return describe(constants);
}

std::unique_ptr<format::VariantT> Variant::describe(std::vector<Node>& constants) const {
  std::vector<Check> run_time_checks = nodes_.checks;
  std::erase_if(run_time_checks,
                [&](const Check& c) { return nodes_.graph.is_static(c.condition); });
  return ProgramWriter::write(
      nodes_.graph, nodes_.input_count, constants, [&](ProgramWriter& write) {
        auto variant = std::make_unique<format::VariantT>();
        if (nodes_.rounds) write.reserve(nodes_.no_round);
        variant->name = spec_.name;
        variant->summary = spec_.summary;
        variant->takes_any_problem = nodes_.takes_any_problem;
        for (const Parameter& parameter : spec_.parameters)
          variant->parameters.push_back(parameter.name);
        variant->machine = std::make_unique<format::Machine>(nodes_.machine);
        for (const WorkNodes& work : nodes_.work) variant->work.push_back(work.describe(write));
        variant->cluster_groups = std::make_unique<format::ClusterGroups>(nodes_.cluster_groups);
        variant->work_instructions = write.instruction_count();
        for (const StepNodes& step : nodes_.steps)
          variant->steps.push_back(describe_step(step, write));
        for (const SliceNodes& nodes : nodes_.workspace) {
          format::SliceT& slice =
              *variant->workspace.emplace_back(std::make_unique<format::SliceT>());
          slice.name = nodes.name;
          slice.offset = write(nodes.offset);
          slice.bytes = write(nodes.bytes);
        }
        if (nodes_.rounds) variant->rounds = write(*nodes_.rounds);
        variant->launch_instructions = write.instruction_count();
        variant->workspace_bytes = write(nodes_.workspace_bytes);
        variant->fits = write(nodes_.fits);
        variant->doubt_percent = write(nodes_.doubt_percent);
        variant->checks = write.checks(run_time_checks);
        return variant;
      });
}

}  // namespace pyhip_aot::tools
