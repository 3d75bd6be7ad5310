#include "tools/build/builder.h"

#include <utility>

#include "tools/pack/package_writer.h"
#include "tools/support/installation.h"
#include "tools/support/process.h"

namespace pyhip_aot::tools {
namespace {

constexpr const char* kRunGenerators =
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "from pyhip_aot_generators.main import main; main()";

constexpr const char* kPlanStamp = "planned.stamp";
constexpr const char* kGeneratorsStamp = "generators.stamp";
constexpr const char* kRenderedPlan = "rendered.json";

uint64_t digest_of_text(std::string_view text, uint64_t seed = 0) {
  return runtime::checksum(bytes_of(text), seed);
}

std::string read_if_there(const fs::path& file) { return fs::exists(file) ? read_file(file) : ""; }

uint64_t generators_digest() {
  uint64_t digest = 0;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(installation::generators())) {
    if (entry.path().extension() == ".py" || entry.path().extension() == ".j2")
      digest += digest_of_text(read_file(entry.path()));
  }
  return digest;
}

}  // namespace

Builder::Builder(const Catalog& catalog, const BuildSettings& settings)
    : catalog_(catalog),
      settings_(settings),
      toolchains_(settings.toolchains),
      lock_(settings.work_dir),
      program_digest_(digest_of_text(read_file("/proc/self/exe"))) {}

uint64_t Builder::model_digest(Catalog& catalog, const std::string& op,
                               const Target& target) const {
  const Manifest& manifest = catalog.op(op);
  std::string sources = sprint("{} {} {} {} {} {}", program_digest_, manifest.digest, target.family,
                               static_cast<int>(target.toolchain), target.device, target.cus);
  for (const auto& [name, value] : target.facts) sources += sprint(" {}={}", name, value);
  for (const VariantSpec& variant : manifest.variants) {
    if (!target.is_among(variant.targets)) continue;
    for (const StepSpec& step : variant.steps) {
      const std::string owner = step.kernel.substr(0, step.kernel.find('.'));
      if (owner != step.kernel && catalog.has_op(owner))
        sources += sprint(" {}", catalog.op(owner).digest);
    }
  }
  return digest_of_text(sources);
}

// The recipes that the plan needs, then a digest of what it was made from and of what was made.
std::string Builder::plan_stamp(const Target& target, const std::vector<Recipe>& recipes,
                                uint64_t inputs) {
  std::string stamp;
  std::string sources =
      sprint("{} {} {}", inputs, installation::program().string(), join(toolchains_.launcher()));
  for (const fs::path& folder : catalog_.folders()) sources += "\n" + folder.string();
  for (const Recipe recipe : recipes) {
    const Compiler compiler = toolchains_.compiler(target, recipe);
    stamp += sprint("{} ", static_cast<int>(recipe));
    sources += sprint("\n{} {}", compiler.program.string(), compiler.version);
  }
  uint64_t digest = digest_of_text(sources);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(target))) {
    if (entry.path().filename() == "plan.json" || entry.path().extension() == ".index")
      digest += digest_of_text(read_file(entry.path()));
  }
  return stamp + sprint("x{:016x}\n", digest);
}

void Builder::plan(std::span<const OpPlan* const> ops, std::optional<uint64_t> inputs) {
  const Target& target = ops.front()->op().target();
  PlanSettings settings = {{}, toolchains_.launcher(), catalog_.folders()};
  std::vector<Recipe> recipes;
  for (const OpPlan* op : ops) {
    for (const auto& [name, kernel] : op->kernels()) {
      const Recipe recipe = recipe_for(*kernel.spec, target);
      if (recipe == Recipe::kNone || contains(recipes, recipe)) continue;
      settings.compilers[recipes.emplace_back(recipe)] = toolchains_.compiler(target, recipe);
    }
  }
  fs::remove(folder_of(target) / kPlanStamp);
  write_plan(folder_of(target), target, ops, settings);
  if (inputs) write_file(folder_of(target) / kPlanStamp, plan_stamp(target, recipes, *inputs));
  planned_.push_back(folder_of(target));
}

bool Builder::keep_plan(const Target& target, uint64_t inputs) {
  const std::string stamp = read_if_there(folder_of(target) / kPlanStamp);
  std::vector<Recipe> recipes;
  for (const std::string& word : split(stamp, " ")) {
    if (const auto number = parse_integer(word)) recipes.push_back(static_cast<Recipe>(*number));
  }
  bool is_same = false;
  // A compiler that has gone may no longer be needed; planning will tell.
  Faults().attempt(
      "", [&] { is_same = !stamp.empty() && stamp == plan_stamp(target, recipes, inputs); });
  if (is_same) planned_.push_back(folder_of(target));
  return is_same;
}

void Builder::generate() {
  const std::string generators = sprint("{:016x}\n", generators_digest());
  std::map<fs::path, std::string> stale_plans;  // by folder
  for (const fs::path& folder : std::exchange(planned_, {})) {
    if (read_if_there(folder / kGeneratorsStamp) != generators) {
      fs::remove(folder / kRenderedPlan);
      write_file(folder / kGeneratorsStamp, generators);
    }
    std::string plan = read_file(folder / "plan.json");
    if (plan != read_if_there(folder / kRenderedPlan)) stale_plans[folder] = std::move(plan);
  }
  if (stale_plans.empty()) return;
  Command command = {toolchains_.python(),
                     "-B",
                     "-c",
                     kRunGenerators,
                     installation::generators(),
                     "--headers",
                     settings_.work_dir / "include",
                     "--"};
  for (const auto& [folder, plan] : stale_plans) command.push_back(folder / "plan.json");
  if (!run(command)) refuse("the generators failed; their message is above");
  for (const auto& [folder, plan] : stale_plans) write_file(folder / kRenderedPlan, plan);
}

Command Builder::ninja_command() const {
  const int jobs = settings_.jobs > 0 ? settings_.jobs : default_jobs();
  return {Toolchains::ninja(), "-j", std::to_string(jobs)};
}

void Builder::build(const Target& target) {
  if (!run(ninja_command(), folder_of(target)))
    refuse("the kernels for {} did not build; the cause is above", target.name);
}

std::set<std::string> Builder::try_compiling(const OpPlan& plan, Clock::time_point deadline) {
  const Target& target = plan.op().target();
  Command command = ninja_command();
  command.insert(command.end(), {"-k", "0", "objects"});
  run(command, folder_of(target), deadline);
  std::set<std::string> missing;
  for (const auto& [name, kernel] : plan.kernels()) {
    if (kernel.spec->form == KernelForm::kReady) continue;
    if (!fs::exists(folder_of(target) / object_path(target, plan.op().name(), name)))
      missing.insert(name);
  }
  return missing;
}

void combine_packages(const std::vector<fs::path>& inputs, const fs::path& output) {
  std::vector<SectionBytes> sections;
  for (const fs::path& input : inputs) {
    const auto package = runtime::Package::open(input);
    for (const format::SectionEntry* entry : package->entries()) {
      sections.push_back(copy_section(runtime::Section(package, *entry)));
    }
  }
  update_file(output, make_package(std::move(sections)));
}

fs::path cache_folder(const fs::path& db, std::string_view purpose) {
  fs::path root = environment("XDG_CACHE_HOME");
  if (root.empty() && !environment("HOME").empty()) root = fs::path(environment("HOME")) / ".cache";
  if (root.empty()) refuse("there is no home folder to build in; give --work-dir");
  const uint64_t owner = runtime::checksum(bytes_of(fs::weakly_canonical(db).string()));
  return root / "pyhip-aot" / sprint("{}-{:016x}", purpose, owner);
}

}  // namespace pyhip_aot::tools
