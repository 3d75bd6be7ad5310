#include "tools/build/builder.h"

#include <utility>

#include "tools/build/products.h"
#include "tools/support/installation.h"
#include "tools/support/process.h"

namespace pyhip_aot::tools {
namespace {

constexpr const char* kRunGenerators =
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "from pyhip_aot_generators.main import main; main()";

// The generators' copy of the plan that they last rendered to the end.
constexpr const char* kRenderedPlan = "rendered.json";

// Names in the ledger.
constexpr const char* kPlanned = "<plan>";
constexpr const char* kRecipes = "<recipes of the plan>";  // a bit for each
constexpr const char* kGenerated = "<generated files>";

constexpr std::array kCompiledRecipes = {Recipe::kCompile, Recipe::kCompileWithHipHeaders,
                                         Recipe::kAssemble, Recipe::kSimulate};
constexpr int kMostNinjaRuns = 3;

uint64_t bit_of(Recipe recipe) { return uint64_t{1} << static_cast<int>(recipe); }

// Links are not followed.
uint64_t digest_of_files(const fs::path& folder, const std::set<fs::path>& extensions) {
  uint64_t digest = 0;
  if (!fs::is_directory(folder)) return digest;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (extensions.contains(entry.path().extension()))
      digest += digest_of_text(entry.path().filename().string(), digest_of_file(entry.path()));
  }
  return digest;
}

}  // namespace

Builder::Builder(const Catalog& catalog, const BuildSettings& settings)
    : catalog_(catalog),
      settings_(settings),
      toolchains_(settings.toolchains),
      lock_(settings.work_dir),
      program_digest_(digest_of_file("/proc/self/exe")) {}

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

// Of what the plan was made from, and of what was made.
uint64_t Builder::plan_digest(const Target& target, uint64_t recipes, uint64_t inputs) {
  std::string sources = sprint("{} {}", inputs, join(toolchains_.launcher()));
  for (const fs::path& folder : catalog_.folders()) sources += "\n" + folder.string();
  for (const Recipe recipe : kCompiledRecipes) {
    if ((recipes & bit_of(recipe)) == 0) continue;
    const Compiler compiler = toolchains_.compiler(target, recipe);
    sources += sprint("\n{} {}", compiler.program.string(), compiler.version);
  }
  return digest_of_text(sources, digest_of_file(folder_of(target) / kPlanFile) +
                                     digest_of_files(folder_of(target), {".index"}));
}

void Builder::plan(std::span<const OpPlan* const> ops, std::optional<uint64_t> inputs) {
  const Target& target = ops.front()->op().target();
  PlanSettings settings = {{}, toolchains_.launcher(), catalog_.folders()};
  uint64_t recipes = 0;
  for (const OpPlan* op : ops) {
    for (const auto& [name, kernel] : op->kernels()) {
      const Recipe recipe = recipe_for(*kernel.spec, target);
      if (recipe == Recipe::kNone || settings.compilers.contains(recipe)) continue;
      settings.compilers[recipe] = toolchains_.compiler(target, recipe);
      recipes |= bit_of(recipe);
    }
  }
  write_plan(folder_of(target), target, ops, settings);
  Ledger ledger(folder_of(target));
  ledger.erase(kPlanned);
  if (inputs) ledger.set(kPlanned, plan_digest(target, recipes, *inputs));
  ledger.set(kRecipes, recipes);
  ledger.save();
  planned_.push_back(folder_of(target));
}

bool Builder::keep_plan(const Target& target, uint64_t inputs) {
  const Ledger ledger(folder_of(target));
  const std::optional<uint64_t> recipes = ledger.find(kRecipes);
  bool is_same = false;
  // A compiler that has gone may no longer be needed; planning will tell.
  Faults().attempt("", [&] {
    is_same = recipes && ledger.find(kPlanned) == plan_digest(target, *recipes, inputs);
  });
  if (is_same) planned_.push_back(folder_of(target));
  return is_same;
}

// Of the generators, and of all that they have written for the folder.
uint64_t Builder::generated_digest(const fs::path& folder) const {
  return digest_of_files(installation::generators(), {".py", ".j2"}) +
         digest_of_files(folder, {".cpp", ".cu", ".s", ".ninja"}) +
         digest_of_files(settings_.work_dir / "include", {".hpp"}) +
         digest_of_file(folder / kRenderedPlan);
}

void Builder::generate() {
  std::vector<fs::path> stale;
  for (const fs::path& folder : std::exchange(planned_, {})) {
    link_folders(folder, catalog_.folders());
    if (Ledger(folder).find(kGenerated) != generated_digest(folder))
      fs::remove(folder / kRenderedPlan);
    if (digest_of_file(folder / kPlanFile) != digest_of_file(folder / kRenderedPlan))
      stale.push_back(folder);
  }
  if (stale.empty()) return;
  Command command = {toolchains_.python(),
                     "-B",
                     "-c",
                     kRunGenerators,
                     installation::generators(),
                     "--headers",
                     settings_.work_dir / "include",
                     "--"};
  for (const fs::path& folder : stale) command.push_back(folder / kPlanFile);
  if (!run(command)) refuse("the generators failed; their message is above");
  for (const fs::path& folder : stale) {
    write_file(folder / kRenderedPlan, read_file(folder / kPlanFile));
    Ledger ledger(folder);
    ledger.set(kGenerated, generated_digest(folder));
    ledger.save();
  }
}

std::vector<std::string> Builder::judge_products(const Target& target) const {
  Ledger ledger(folder_of(target));
  return remove_stale_products(read_plan(folder_of(target) / kPlanFile), program_digest_, ledger);
}

void Builder::prepare_for_ninja(const Target& target) {
  judge_products(target);
  Ledger ledger(folder_of(target));
  expect_products(folder_of(target), ledger);
}

Command Builder::ninja_command() const {
  const int jobs = settings_.jobs > 0 ? settings_.jobs : default_jobs();
  return {Toolchains::ninja(), "-j", std::to_string(jobs)};
}

// A source that is saved while its kernel compiles may or may not be in that kernel.
void Builder::build(const Target& target) {
  for (int runs = 1;; ++runs) {
    prepare_for_ninja(target);
    const bool is_built = run(ninja_command(), folder_of(target));
    const std::vector<std::string> spoilt = judge_products(target);
    if (!is_built) refuse("the kernels for {} did not build; the cause is above", target.name);
    if (spoilt.empty()) return;
    if (runs == kMostNinjaRuns)
      refuse("the sources of {} keep changing; build again once they rest", spoilt.front());
  }
}

// What the compiler says goes to a log beside each source.
PlannedTarget Builder::try_simulating_sources(const Target& target) {
  PlannedTarget plan = read_plan(folder_of(target) / kPlanFile);
  if (!plan.recipes.contains(name_of(Recipe::kSimulate))) return plan;
  Command command = ninja_command();
  command.insert(command.end(), {"-C", folder_of(target), "-k", "0", "sources"});
  prepare_for_ninja(target);
  capture(command);
  return plan;
}

std::set<std::string> Builder::try_compiling(const OpPlan& plan, Clock::time_point deadline) {
  const Target& target = plan.op().target();
  Command command = ninja_command();
  command.insert(command.end(), {"-k", "0", "objects"});
  prepare_for_ninja(target);
  run(command, folder_of(target), deadline);
  std::set<std::string> missing;
  for (const auto& [name, kernel] : plan.kernels()) {
    if (kernel.spec->form == KernelForm::kReady) continue;
    if (!fs::exists(folder_of(target) / object_path(target, plan.op().name(), name)))
      missing.insert(name);
  }
  return missing;
}

fs::path cache_folder(const fs::path& db, std::string_view purpose) {
  fs::path root = environment("XDG_CACHE_HOME");
  if (root.empty() && !environment("HOME").empty()) root = fs::path(environment("HOME")) / ".cache";
  if (root.empty()) refuse("there is no home folder to build in; give --work-dir");
  const uint64_t owner = digest_of_text(fs::weakly_canonical(db).string());
  return root / "pyhip-aot" / sprint("{}-{:016x}", purpose, owner);
}

}  // namespace pyhip_aot::tools
