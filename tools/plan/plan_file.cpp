#include "tools/plan/plan_file.h"

#include <nlohmann/json.hpp>

#include "tools/support/installation.h"

namespace pyhip_aot::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kPlanFormat = 1;

std::string_view name_of(Toolchain toolchain) {
  if (toolchain == Toolchain::kSimulator) return "sim";
  return toolchain == Toolchain::kAmd ? "amd" : "nvidia";
}

std::vector<std::string> compile_flags(const Target& target) {
  std::string flags = "-std=c++20 ";
  if (target.toolchain == Toolchain::kNvidia) {
    // The short -arch form adds a plain sm_90 pass, which rejects wgmma.
    flags +=
        sprint("-O3 -cubin -gencode=arch=compute_{},code={} -DPYHIP_AOT_NVIDIA",
               target.architecture.substr(target.architecture.find('_') + 1), target.architecture);
  } else if (target.toolchain == Toolchain::kAmd) {
    // Code object version 6 would need ROCm 6.3; a CUID would make the bytes depend on the path.
    flags += sprint(
        "-O3 --language=hip --offload-arch={} --cuda-device-only -nogpuinc -nogpulib "
        "-fuse-cuid=none -mcode-object-version=5 -DPYHIP_AOT_AMD -c",
        target.architecture);
  } else {
    flags += "-O2 -fPIC -fvisibility=hidden -DPYHIP_AOT_AMD -DPYHIP_AOT_SIM -c";
  }
  flags += sprint(" -DPYHIP_AOT_{} -DPYHIP_AOT_TARGET_NAME=\"{}\"", upper(target.architecture),
                  target.name);
  return split(flags, " ");
}

Json to_json(const Choice& choice) {
  return parse_integer(choice.name) ? Json(choice.value) : Json(choice.name);
}

Json describe_argument(const ArgumentSpec& argument, const KernelInstance& kernel) {
  std::string type = argument.element;
  const auto constant = std::ranges::find(kernel.spec->constants, type);
  if (constant != kernel.spec->constants.end()) {
    type = kernel.constants[constant - kernel.spec->constants.begin()].name;
  }
  return {{"name", argument.name},
          {"type", type},
          {"pointer", argument.kind == ArgumentSpec::Kind::kPointer},
          {"const", argument.is_const},
          {"offset", argument.offset}};
}

Json describe_kernel(const KernelInstance& kernel, const std::string& op, const Target& target) {
  const KernelSpec& spec = *kernel.spec;
  const bool is_nvidia = target.toolchain == Toolchain::kNvidia;
  const fs::path object = object_path(target, op, kernel.name);
  Json json = {{"name", kernel.name},
               {"header", spec.source},
               {"template", spec.template_name},
               {"source", sprint("{}/{}.{}", op, kernel.name, is_nvidia ? "cu" : "cpp")},
               {"object", object.string()},
               {"image", target.toolchain == Toolchain::kSimulator ? op + ".so" : object.string()},
               {"threads", kernel.threads},
               {"blocks_per_cu", kernel.blocks_per_cu},
               // CUDA allows only 48 KiB to be static; HIP's metadata shows only what is.
               {"static_shared_bytes", is_nvidia ? 0 : kernel.shared_bytes},
               {"dynamic_shared_bytes", is_nvidia ? kernel.shared_bytes : 0},
               {"argument_bytes", spec.argument_bytes},
               {"constants", Json::object()},
               {"arguments", Json::array()}};
  for (size_t i = 0; i < spec.constants.size(); ++i)
    json["constants"][spec.constants[i]] = to_json(kernel.constants[i]);
  for (const ArgumentSpec& argument : spec.arguments)
    json["arguments"].push_back(describe_argument(argument, kernel));
  return json;
}

Json describe_op(const OpPlan& plan) {
  const Manifest& manifest = plan.op().manifest();
  Json json = {
      {"name", manifest.name},   {"summary", manifest.summary}, {"index", manifest.name + ".index"},
      {"fields", Json::array()}, {"tensors", Json::array()},    {"kernels", Json::array()}};
  for (const FieldSpec& field : fields_of(manifest)) {
    Json names = Json::object();
    if (const Option* option = find_named(manifest.options, field.name)) {
      for (const Choice& choice : option->choices) {
        if (!parse_integer(choice.name)) names[choice.name] = choice.value;
      }
    }
    json["fields"].push_back(
        {{"name", field.name}, {"kind", lower(EnumNameFieldKind(field.kind))}, {"symbols", names}});
  }
  for (const TensorSpec& tensor : manifest.tensors) {
    json["tensors"].push_back(
        {{"name", tensor.name}, {"const", tensor.access == format::Access::In}});
  }
  for (const auto& [name, kernel] : plan.kernels()) {
    json["kernels"].push_back(describe_kernel(kernel, manifest.name, plan.op().target()));
  }
  return json;
}

}  // namespace

fs::path object_path(const Target& target, const std::string& op, const std::string& kernel) {
  const char* extension = target.toolchain == Toolchain::kAmd ? ".hsaco" : ".o";
  return fs::path(op) / (kernel + (target.toolchain == Toolchain::kNvidia ? ".cubin" : extension));
}

void write_plan(const fs::path& folder, const Target& target, std::span<const OpPlan* const> ops,
                const PlanSettings& settings) {
  Json json = {
      {"format", kPlanFormat},
      {"target", target.name},
      {"toolchain", name_of(target.toolchain)},
      {"compiler", settings.compiler.program.string()},
      {"compiler_version", settings.compiler.version},
      {"launcher", settings.launcher},
      {"flags", compile_flags(target)},
      {"templates", std::vector<std::string>(settings.templates.begin(), settings.templates.end())},
      {"tool", installation::program().string()},
      {"ops", Json::array()}};
  for (const OpPlan* plan : ops) {
    json["ops"].push_back(describe_op(*plan));
    update_file(folder / (plan->op().name() + ".index"), plan->draft_index());
  }
  update_file(folder / "plan.json", json.dump(1) + "\n");
}

PlannedTarget read_plan(const fs::path& plan_file) {
  const fs::path folder = plan_file.parent_path();
  try {
    const Json json = Json::parse(read_file(plan_file));
    if (json.at("format") != kPlanFormat)
      refuse("{} is from another release; plan again", shown(plan_file));
    PlannedTarget target = {
        json.at("target"), json.at("compiler_version"), join(json.at("flags"), " "), {}};
    for (const Json& op : json.at("ops")) {
      target.ops.push_back({op.at("name"), folder / op.at("index").get<std::string>(), {}});
      for (const Json& kernel : op.at("kernels")) {
        target.ops.back().kernels.push_back(
            {.name = kernel.at("name"),
             .source = folder / kernel.at("source").get<std::string>(),
             .image = folder / kernel.at("image").get<std::string>(),
             .threads = kernel.at("threads"),
             .argument_bytes = kernel.at("argument_bytes"),
             .static_shared_bytes = kernel.at("static_shared_bytes"),
             .dynamic_shared_bytes = kernel.at("dynamic_shared_bytes")});
      }
    }
    return target;
  } catch (const Json::exception& error) {
    refuse("{} is not a plan: {}", shown(plan_file), error.what());
  }
}

}  // namespace pyhip_aot::tools
