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

uint64_t generators_digest() {
  uint64_t digest = 0;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(installation::generators())) {
    if (entry.path().extension() == ".py" || entry.path().extension() == ".j2") {
      digest += runtime::checksum(bytes_of(read_file(entry.path())));
    }
  }
  return digest;
}

}  // namespace

Builder::Builder(const Catalog& catalog, const BuildSettings& settings)
    : catalog_(catalog),
      settings_(settings),
      toolchains_(settings.toolchains),
      lock_(settings.work_dir) {}

fs::path Builder::plan(std::span<const OpPlan* const> ops) {
  const Target& target = ops.front()->op().target();
  PlanSettings settings = {{}, toolchains_.launcher(), catalog_.folders()};
  for (const OpPlan* op : ops) {
    for (const auto& [name, kernel] : op->kernels()) {
      const Recipe recipe = recipe_for(*kernel.spec, target);
      if (recipe == Recipe::kNone || settings.compilers.contains(recipe)) continue;
      settings.compilers[recipe] = toolchains_.compiler(target, recipe);
    }
  }
  write_plan(folder_of(target), target, ops, settings);
  return planned_.emplace_back(folder_of(target) / "plan.json");
}

void Builder::generate() {
  const uint64_t generators = generators_digest();
  Command stale_plans;
  std::map<fs::path, std::string> stamps;
  for (const fs::path& plan : std::exchange(planned_, {})) {
    const fs::path stamp_file = plan.parent_path() / "generated.stamp";
    const std::string stamp =
        sprint("{:016x}\n", runtime::checksum(bytes_of(read_file(plan)), generators));
    if (fs::exists(stamp_file) && read_file(stamp_file) == stamp) continue;
    fs::remove(stamp_file);
    stale_plans.push_back(plan);
    stamps[stamp_file] = stamp;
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
  command.insert(command.end(), stale_plans.begin(), stale_plans.end());
  if (!run(command)) refuse("the generators failed; their message is above");
  for (const auto& [file, stamp] : stamps) write_file(file, stamp);
}

Command Builder::ninja_command(const Target& target) const {
  const int jobs = settings_.jobs > 0 ? settings_.jobs : default_jobs();
  return {Toolchains::ninja(), "-C", folder_of(target), "-j", std::to_string(jobs)};
}

void Builder::build(const Target& target) {
  if (!run(ninja_command(target)))
    refuse("the kernels for {} did not build; the cause is above", target.name);
}

std::set<std::string> Builder::try_compiling(const OpPlan& plan, Clock::time_point deadline) {
  const Target& target = plan.op().target();
  Command command = ninja_command(target);
  command.insert(command.end(), {"-k", "0", "objects"});
  run(command, deadline);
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
