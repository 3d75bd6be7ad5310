#include "tools/plan/plan_file.h"

#include <array>
#include <nlohmann/json.hpp>

#include "tools/support/installation.h"

namespace pyhip_aot::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kPlanFormat = 2;
constexpr const char* kToolLink = "./pyhip-aot";

std::string_view name_of(Toolchain toolchain) {
  if (toolchain == Toolchain::kSimulator) return "sim";
  return toolchain == Toolchain::kAmd ? "amd" : "nvidia";
}

std::string_view name_of(Recipe recipe) {
  static constexpr std::array<std::string_view, 4> kNames = {"compile", "hipcc", "assemble",
                                                             "none"};
  return kNames.at(static_cast<size_t>(recipe));
}

constexpr std::array<std::string_view, 4> kFormNames = {"template", "source", "assembly", "ready"};

// A plain name for a path of the user's, which may hold any bytes. JSON cannot, and nvcc puts paths
// through a shell and into depfiles.
std::string templates_link(size_t position) { return sprint("templates.{}", position); }

void update_link(const fs::path& link, const fs::path& destination) {
  if (fs::is_symlink(link) && fs::read_symlink(link) == destination) return;
  fs::create_directories(link.parent_path());
  fs::remove_all(link);
  fs::create_symlink(destination, link);
}

// Code object version 6 would need ROCm 6.3; a CUID would make the bytes depend on the path.
std::string amd_flags(const std::string& processor, Recipe recipe, bool is_rtc) {
  if (is_rtc) {
    return sprint(
        "-std=c++20 -O3 --offload-arch={} -fuse-cuid=none -mcode-object-version=5 -DPYHIP_AOT_AMD",
        processor);
  }
  if (recipe == Recipe::kCompileWithHipHeaders) {  // its device libraries set the version
    return sprint(
        "-std=c++17 -O3 --language=hip --offload-arch={} --cuda-device-only -fuse-cuid=none "
        "-DPYHIP_AOT_AMD -c",
        processor);
  }
  return sprint(
      "-std=c++20 -O3 --language=hip --offload-arch={} --cuda-device-only -nogpuinc -nogpulib "
      "-fuse-cuid=none -mcode-object-version=5 -DPYHIP_AOT_AMD -c",
      processor);
}

std::string nvidia_flags(const std::string& processor, bool is_rtc) {
  // Without -default-device, NVRTC takes a generic lambda for host code.
  if (is_rtc) return sprint("-std=c++20 -arch={} -default-device -DPYHIP_AOT_NVIDIA", processor);
  // The short -arch form adds a plain sm_90 pass, which rejects wgmma; and ccache takes -gencode
  // for -g, and then never hits from another folder.
  return sprint("-std=c++20 -O3 -cubin --generate-code=arch=compute_{},code={} -DPYHIP_AOT_NVIDIA",
                processor.substr(processor.find('_') + 1), processor);
}

std::vector<std::string> flags_for(const Target& target, Recipe recipe, bool is_rtc) {
  if (recipe == Recipe::kAssemble) {
    return {"--target=amdgcn-amd-amdhsa", "-mcpu=" + target.architecture, "-mcode-object-version=5",
            "-nostdlib"};
  }
  std::string flags =
      sprint("-std=c++20 -O2 -fPIC -fvisibility=hidden -DPYHIP_AOT_{} -DPYHIP_AOT_SIM -c",
             target.family == "nvidia" ? "NVIDIA" : "AMD");
  if (target.toolchain == Toolchain::kNvidia) flags = nvidia_flags(target.architecture, is_rtc);
  if (target.toolchain == Toolchain::kAmd) flags = amd_flags(target.architecture, recipe, is_rtc);
  flags += " -DPYHIP_AOT_" + upper(target.architecture);
  // hipcc puts its words through a shell, which would eat the quotes.
  if (recipe == Recipe::kCompile) flags += sprint(" -DPYHIP_AOT_TARGET_NAME=\"{}\"", target.name);
  return split(flags, " ");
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

Json to_json(const Choice& choice) {
  return parse_integer(choice.name) ? Json(choice.value) : Json(choice.name);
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

Json describe_arguments(const KernelSpec& kernel, const std::vector<std::string>& types) {
  Json list = Json::array();
  for (const ArgumentSpec& argument : kernel.arguments) {
    list.push_back({{"name", argument.name},
                    {"type", types[list.size()]},
                    {"pointer", argument.kind == ArgumentSpec::Kind::kPointer},
                    {"const", argument.is_const},
                    {"offset", argument.offset},
                    {"bytes", argument.bytes}});
  }
  return list;
}

Json describe_kernel(const KernelInstance& kernel, const std::string& op, const Target& target,
                     const std::vector<fs::path>& templates) {
  const KernelSpec& spec = *kernel.spec;
  const bool is_template = spec.form == KernelForm::kTemplate;
  const bool is_nvidia = target.toolchain == Toolchain::kNvidia;
  // CUDA allows only 48 KiB to be static; HIP's metadata shows only what is.
  const bool is_static = is_template && !is_nvidia;
  const fs::path origin = is_template ? fs::path() : find_origin(spec, templates);
  const fs::path object =
      spec.form == KernelForm::kReady ? origin : object_path(target, op, kernel.name);
  const char* language = is_nvidia ? "cu" : "cpp";
  if (spec.form == KernelForm::kAssembly) language = "s";
  Json json = {{"name", kernel.name},
               {"form", kFormNames.at(static_cast<size_t>(spec.form))},
               {"recipe", name_of(recipe_for(spec, target))},
               {"symbol", is_template ? kernel.name : spec.symbol},
               {"header", spec.source},
               {"template", spec.template_name},
               {"source", sprint("{}/{}.{}", op, kernel.name, language)},
               {"object", object.string()},
               {"image", target.toolchain == Toolchain::kSimulator ? op + ".so" : object.string()},
               {"threads", kernel.threads},
               {"blocks_per_cu", kernel.blocks_per_cu},
               {"waits_at_entry", kernel.waits_at_entry},
               {"static_shared_bytes", is_static ? kernel.shared_bytes : 0},
               {"dynamic_shared_bytes", is_static ? 0 : kernel.shared_bytes},
               {"argument_bytes", spec.argument_bytes},
               {"constants", Json::object()},
               {"argument_list", 0},
               {"paddings", Json::array()}};
  for (const Padding& padding : spec.paddings)
    json["paddings"].push_back({{"offset", padding.offset}, {"bytes", padding.bytes}});
  for (size_t i = 0; i < spec.constants.size(); ++i)
    json["constants"][spec.constants[i]] = to_json(kernel.constants[i]);
  return json;
}

Json describe_op(const OpPlan& plan, const std::vector<fs::path>& templates) {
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
  // Thousands of kernels have only a few lists of arguments between them.
  Json lists = Json::array();
  std::map<std::pair<const KernelSpec*, std::vector<std::string>>, size_t> list_at;
  for (const auto& [name, kernel] : plan.kernels()) {
    const auto [list, is_new] =
        list_at.try_emplace({kernel.spec, argument_types(kernel)}, lists.size());
    if (is_new) lists.push_back(describe_arguments(*kernel.spec, list->first.second));
    json["kernels"].push_back(
        describe_kernel(kernel, manifest.name, plan.op().target(), templates));
    json["kernels"].back()["argument_list"] = list->second;
  }
  json["argument_lists"] = std::move(lists);
  return json;
}

PlannedKernel read_kernel(const Json& kernel, const Json& op, const Json& recipes) {
  const auto* form = std::ranges::find(kFormNames, kernel.at("form").get<std::string>());
  PlannedKernel planned = {.name = kernel.at("name"),
                           .symbol = kernel.at("symbol"),
                           .form = static_cast<KernelForm>(form - kFormNames.begin()),
                           .compiler = "another compiler",
                           .flags = "",
                           .source = kernel.at("source"),
                           .object = kernel.at("object"),
                           .image = kernel.at("image"),
                           .threads = kernel.at("threads"),
                           .argument_bytes = kernel.at("argument_bytes"),
                           .static_shared_bytes = kernel.at("static_shared_bytes"),
                           .dynamic_shared_bytes = kernel.at("dynamic_shared_bytes"),
                           .arguments = {}};
  if (const std::string recipe = kernel.at("recipe"); recipe != name_of(Recipe::kNone)) {
    planned.compiler = recipes.at(recipe).at("version");
    planned.flags = join(recipes.at(recipe).at("flags"), " ");
  }
  for (const Json& argument :
       op.at("argument_lists").at(kernel.at("argument_list").get<size_t>())) {
    planned.arguments.push_back(
        {argument.at("name"), argument.at("offset"), argument.at("bytes"), argument.at("pointer")});
  }
  for (const Json& padding : kernel.at("paddings")) {
    planned.arguments.push_back({"", padding.at("offset"), padding.at("bytes"), false});
  }
  return planned;
}

}  // namespace

Recipe recipe_for(const KernelSpec& kernel, const Target& target) {
  if (kernel.form == KernelForm::kTemplate) return Recipe::kCompile;
  if (target.toolchain == Toolchain::kSimulator) {
    refuse(
        "{}: the simulator runs only templates, and kernel {} is not one; build {} for a GPU "
        "target",
        kernel.where, kernel.name, kernel.op);
  }
  const bool is_amd = target.toolchain == Toolchain::kAmd;
  if (kernel.form == KernelForm::kReady) return Recipe::kNone;
  if (kernel.form == KernelForm::kSource) {
    return kernel.needs_hip_headers && is_amd ? Recipe::kCompileWithHipHeaders : Recipe::kCompile;
  }
  if (!is_amd) {
    refuse("{}: kernel {} is AMDGPU assembly, which {} cannot run; limit its variant's `targets`",
           kernel.where, kernel.name, target.name);
  }
  return Recipe::kAssemble;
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
  Json json = {{"format", kPlanFormat},
               {"target", target.name},
               {"toolchain", name_of(target.toolchain)},
               {"shared_limit", target.facts.at("shared_limit")},
               {"recipes", Json::object()},
               {"launcher", settings.launcher},
               {"templates", Json::array()},
               {"tool", kToolLink},
               {"ops", Json::array()}};
  for (size_t i = 0; i < settings.templates.size(); ++i)
    json["templates"].push_back(templates_link(i));
  for (const auto& [recipe, compiler] : settings.compilers) {
    json["recipes"][std::string(name_of(recipe))] = {
        {"compiler", compiler.program.string()},
        {"version", compiler.version},
        {"rtc", compiler.is_rtc},
        {"flags", flags_for(target, recipe, compiler.is_rtc)}};
  }
  for (const OpPlan* plan : ops) {
    json["ops"].push_back(describe_op(*plan, settings.templates));
    update_file(folder / (plan->op().name() + ".index"), plan->draft_index());
  }
  try {
    update_file(folder / kPlanFile, json.dump() + "\n");
  } catch (const Json::type_error&) {
    refuse("the path of a compiler or of the launcher is not UTF-8; name it through a link");
  }
}

PlannedTarget read_plan(const fs::path& plan_file) {
  const fs::path folder = plan_file.parent_path();
  try {
    const Json json = Json::parse(read_file(plan_file));
    if (json.at("format") != kPlanFormat)
      refuse("{} is from another release; plan again", shown(plan_file));
    PlannedTarget target = {folder, json.at("target"), json.at("shared_limit"), {}, {}};
    for (const Json& link : json.at("templates"))
      target.templates.emplace_back(link.get<std::string>());
    for (const Json& op : json.at("ops")) {
      target.ops.push_back({op.at("name"), folder / op.at("index").get<std::string>(), {}});
      for (const Json& kernel : op.at("kernels")) {
        target.ops.back().kernels.push_back(read_kernel(kernel, op, json.at("recipes")));
      }
    }
    return target;
  } catch (const Json::exception& error) {
    refuse("{} is not a plan: {}", shown(plan_file), error.what());
  }
}

}  // namespace pyhip_aot::tools
