#include "tools/plan/plan_file.h"

#include <cxxabi.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "tools/support/installation.h"

namespace pyhip_aot::tools {

// NOLINTBEGIN: the library's macros
NLOHMANN_JSON_SERIALIZE_ENUM(KernelForm, {{KernelForm::kTemplate, "template"},
                                          {KernelForm::kSource, "source"},
                                          {KernelForm::kAssembly, "assembly"},
                                          {KernelForm::kReady, "ready"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedArgument, name, type, is_pointer, is_const, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedKernel, name, form, recipe, symbol, header, cpp_name,
                                   needs_hip_headers, source, object, image, threads, blocks_per_cu,
                                   waits_at_entry, static_shared_bytes, dynamic_shared_bytes,
                                   derives_shared_bytes, argument_bytes, constants, argument_list)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedField, name, kind, symbols)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedTensor, name, is_const)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedOp, name, summary, index, fields, tensors, kernels,
                                   argument_lists)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedRecipe, compiler, version, is_rtc, flags)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PlannedTarget, format, name, toolchain, shared_limit, recipes,
                                   launcher, templates, tool, ops)
// NOLINTEND

namespace {

constexpr int kPlanFormat = 2;
constexpr const char* kToolLink = "./pyhip-aot";

std::string toolchain_name(Toolchain toolchain) {
  if (toolchain == Toolchain::kSimulator) return "sim";
  return toolchain == Toolchain::kAmd ? "amd" : "nvidia";
}

// A plain name for a path of the user's, which may hold any bytes. JSON cannot, and nvcc puts paths
// through a shell and into depfiles.
std::string templates_link(size_t position) { return sprint("templates.{}", position); }

void update_link(const fs::path& link, const fs::path& destination) {
  if (fs::is_symlink(link) && fs::read_symlink(link) == destination) return;
  fs::create_directories(link.parent_path());
  fs::remove_all(link);
  fs::create_symlink(destination, link);
}

// Relative to the plan's folder.
fs::path find_origin(const KernelSpec& kernel, const std::vector<fs::path>& templates) {
  for (size_t i = 0; i < templates.size(); ++i) {
    if (fs::is_regular_file(templates[i] / kernel.source)) {
      return fs::path(templates_link(i)) / kernel.source;
    }
  }
  refuse("{}: there is no {} under a templates folder ({})", kernel.where, kernel.source,
         join({templates.begin(), templates.end()}));
}

std::vector<std::string> argument_types(const KernelInstance& kernel) {
  const std::vector<std::string>& constants = kernel.spec->constants;
  std::vector<std::string> types;
  for (const ArgumentSpec& argument : kernel.spec->arguments) {
    const size_t at = std::ranges::find(constants, argument.element) - constants.begin();
    types.push_back(at < constants.size() ? kernel.constants[at].name : argument.element);
  }
  return types;
}

std::vector<PlannedArgument> plan_arguments(const KernelSpec& kernel,
                                            const std::vector<std::string>& types) {
  std::vector<PlannedArgument> list;
  list.reserve(kernel.arguments.size() + kernel.paddings.size());
  for (const ArgumentSpec& argument : kernel.arguments) {
    list.push_back({argument.name, types[list.size()],
                    argument.kind == ArgumentSpec::Kind::kPointer, argument.is_const,
                    argument.offset, argument.bytes});
  }
  for (const Padding& padding : kernel.paddings)
    list.push_back({.offset = padding.offset, .bytes = padding.bytes});
  return list;
}

// "ns::axpy<4>" for the symbol of void ns::axpy<4>(float*).
std::string function_name(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  std::string_view name = text ? text.get() : symbol.c_str();
  if (name.starts_with("void ")) name.remove_prefix(std::string_view("void ").size());
  return std::string(name.substr(0, name.rfind('(')));
}

PlannedKernel plan_kernel(const KernelInstance& kernel, const std::string& op, const Target& target,
                          const std::vector<fs::path>& templates) {
  const KernelSpec& spec = *kernel.spec;
  const bool is_template = spec.form == KernelForm::kTemplate;
  const bool is_nvidia = target.toolchain == Toolchain::kNvidia;
  // CUDA allows only 48 KiB to be static; HIP's metadata shows only what is.
  const bool is_static = is_template && !is_nvidia;
  const fs::path origin = is_template ? fs::path() : find_origin(spec, templates);
  const std::string object =
      spec.form == KernelForm::kReady ? origin : object_path(target, op, kernel.name);
  const char* language = is_nvidia ? "cu" : "cpp";
  if (spec.form == KernelForm::kAssembly) language = "s";
  PlannedKernel planned = {
      .name = kernel.name,
      .form = spec.form,
      .recipe = name_of(recipe_for(spec, target)),
      .symbol = is_template ? kernel.name : spec.symbol,
      .header = spec.source,
      .cpp_name = is_template ? spec.template_name : function_name(spec.symbol),
      .needs_hip_headers = spec.needs_hip_headers,
      .source = sprint("{}/{}.{}", op, kernel.name, language),
      .object = object,
      .image = is_template && target.toolchain == Toolchain::kSimulator ? op + ".so" : object,
      .threads = kernel.threads,
      .blocks_per_cu = kernel.blocks_per_cu,
      .waits_at_entry = kernel.waits_at_entry,
      .static_shared_bytes = is_static ? kernel.shared_bytes : 0,
      .dynamic_shared_bytes = is_static ? 0 : kernel.shared_bytes,
      .derives_shared_bytes = is_template && !spec.shared_bytes,
      .argument_bytes = spec.argument_bytes};
  for (size_t i = 0; i < spec.constants.size(); ++i)
    planned.constants.emplace_back(spec.constants[i], kernel.constants[i].name);
  return planned;
}

PlannedOp plan_op(const OpPlan& plan, const std::vector<fs::path>& templates) {
  const Manifest& manifest = plan.op().manifest();
  PlannedOp op = {manifest.name, manifest.summary, manifest.name + ".index"};
  for (const FieldSpec& field : fields_of(manifest)) {
    op.fields.push_back({field.name, lower(EnumNameFieldKind(field.kind))});
    if (const Option* option = find_named(manifest.options, field.name)) {
      for (const auto& [name, value] : option->choices) {
        if (!parse_integer(name)) op.fields.back().symbols.emplace_back(name, value);
      }
    }
  }
  for (const TensorSpec& tensor : manifest.tensors)
    op.tensors.push_back({tensor.name, tensor.access == format::Access::In});
  std::map<std::pair<const KernelSpec*, std::vector<std::string>>, size_t> list_at;
  for (const auto& [name, kernel] : plan.kernels()) {
    const auto [list, is_new] =
        list_at.try_emplace({kernel.spec, argument_types(kernel)}, list_at.size());
    if (is_new) op.argument_lists.push_back(plan_arguments(*kernel.spec, list->first.second));
    op.kernels.push_back(plan_kernel(kernel, op.name, plan.op().target(), templates));
    op.kernels.back().argument_list = list->second;
  }
  return op;
}

}  // namespace

const PlannedRecipe& PlannedTarget::recipe_of(const PlannedKernel& kernel) const {
  static const PlannedRecipe kOfReadyCode = {.version = "another compiler"};
  return kernel.form == KernelForm::kReady ? kOfReadyCode : recipes.at(kernel.recipe);
}

fs::path object_path(const Target& target, const std::string& op, const std::string& kernel) {
  const char* extension = target.toolchain == Toolchain::kAmd ? ".hsaco" : ".o";
  return fs::path(op) / (kernel + (target.toolchain == Toolchain::kNvidia ? ".cubin" : extension));
}

void link_folders(const fs::path& folder, const std::vector<fs::path>& templates) {
  update_link(folder / kToolLink, installation::program());
  for (size_t i = 0; i < templates.size(); ++i)
    update_link(folder / templates_link(i), templates[i]);
}

void write_plan(const fs::path& folder, const Target& target, std::span<const OpPlan* const> ops,
                const PlanSettings& settings) {
  PlannedTarget plan = {.format = kPlanFormat,
                        .name = target.name,
                        .toolchain = toolchain_name(target.toolchain),
                        .shared_limit = target.fact("shared_limit"),
                        .launcher = settings.launcher,
                        .tool = kToolLink};
  for (size_t i = 0; i < settings.templates.size(); ++i)
    plan.templates.push_back(templates_link(i));
  for (const auto& [recipe, compiler] : settings.compilers) {
    plan.recipes[name_of(recipe)] = {compiler.program, compiler.version, compiler.is_rtc,
                                     flags_for(target, recipe, compiler.is_rtc)};
  }
  for (const OpPlan* op : ops) {
    plan.ops.push_back(plan_op(*op, settings.templates));
    update_file(folder / plan.ops.back().index, op->draft_index());
  }
  try {
    update_file(folder / kPlanFile, nlohmann::json(plan).dump() + "\n");
  } catch (const nlohmann::json::type_error&) {
    refuse("the path of a compiler or of the launcher is not UTF-8; name it through a link");
  }
}

PlannedTarget read_plan(const fs::path& plan_file) {
  try {
    const auto json = nlohmann::json::parse(read_file(plan_file));
    if (json.at("format") != kPlanFormat)
      refuse("{} is from another release; plan again", shown(plan_file));
    auto plan = json.get<PlannedTarget>();
    plan.folder = plan_file.parent_path();
    return plan;
  } catch (const nlohmann::json::exception& error) {
    refuse("{} is not a plan: {}", shown(plan_file), error.what());
  }
}

}  // namespace pyhip_aot::tools
