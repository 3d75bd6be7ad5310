// From tables and templates to the plans of some targets, and on to one package.
#pragma once

#include "tools/build/builder.h"
#include "tools/table/bans.h"

namespace pyhip_aot::tools {

struct BuildRequest {
  fs::path db;
  Bans bans;
  std::vector<std::string> targets;
  std::vector<std::string> ops;  // empty for the catalog's own
  std::string only_target;       // if the rest of the package is to be kept
  bool skips_nvidia = false;     // where there is no compiler for it
  bool only_tabled_ops = false;
  // It then needs no options but its tables', and no kernel that gains little.
  bool is_for_one_model = false;
  uint64_t max_kernels = 0;
  std::string shard;
};

// Writes the plans and the sources. Gives the targets that were not skipped.
std::vector<Target> plan_build(const BuildRequest& request, Catalog& catalog, Builder& builder);

// Gives a line that says what the package holds.
std::string build_package(const BuildRequest& request, Catalog& catalog, Builder& builder,
                          const fs::path& output);

}  // namespace pyhip_aot::tools
