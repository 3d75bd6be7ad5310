// Takes plans to a package: plan.json, the generators, then Ninja in a folder for each target.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "tools/build/ledger.h"
#include "tools/build/toolchains.h"
#include "tools/plan/plan_file.h"
#include "tools/support/process.h"

namespace pyhip_aot::tools {

struct BuildSettings {
  fs::path work_dir;
  ToolchainChoices toolchains;
  int jobs = 0;  // 0 follows this machine's limits
};

class Builder {
 public:
  // Holds the work folder's lock for as long as it lives.
  Builder(const Catalog& catalog, const BuildSettings& settings);

  Toolchains& toolchains() { return toolchains_; }

  // Of all that an op's plan follows from, besides its table: this program, the target and the
  // manifests.
  uint64_t model_digest(Catalog& catalog, const std::string& op, const Target& target) const;

  // `ops` are all for one target, and `inputs` is a digest of their models, tables and settings.
  void plan(std::span<const OpPlan* const> ops, std::optional<uint64_t> inputs = {});
  // Takes up the target's last plan, if planning would give the same. Says whether it did.
  bool keep_plan(const Target& target, uint64_t inputs);

  // Renders the sources and Ninja files of what was planned, where they are out of date.
  void generate();
  // Leaves the folder so that Ninja makes all that is stale.
  void prepare_for_ninja(const Target& target);

  // Compiles and packs. The package of the target is then at package_of(target).
  void build(const Target& target);
  fs::path folder_of(const Target& target) const { return settings_.work_dir / target.name; }
  fs::path package_of(const Target& target) const { return folder_of(target) / kTargetPackage; }

  // Compiles those of a simulator target's plain sources that can be, and gives the plan.
  PlannedTarget try_simulating_sources(const Target& target);

  // Compiles what it can by the deadline, and names the plan's kernels that did not compile.
  std::set<std::string> try_compiling(const OpPlan& plan, Clock::time_point deadline);

 private:
  Command ninja_command() const;
  uint64_t plan_digest(const Target& target, uint64_t recipes, uint64_t inputs);
  uint64_t generated_digest(const fs::path& folder) const;
  std::vector<std::string> judge_products(const Target& target) const;

  const Catalog& catalog_;
  BuildSettings settings_;
  Toolchains toolchains_;
  FolderLock lock_;
  uint64_t program_digest_;
  std::vector<fs::path> planned_;
};

// Where kernels are built when there is no output to build them beside.
fs::path cache_folder(const fs::path& db, std::string_view purpose);

}  // namespace pyhip_aot::tools
