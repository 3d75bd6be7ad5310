// The kernels that the simulator cannot run: assembly, ready code, and sources that do not compile
// for it. A simulator target goes without the variants that launch them.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/manifest/catalog.h"
#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {

class LeftOut {
 public:
  // Adds the plan's sources that Ninja has just failed to compile. False if there are none.
  bool add_failures(const PlannedTarget& plan);

  // Each with the reason, by name. Empty for a GPU target.
  std::map<std::string, std::string> variants_of(Catalog& catalog, const std::string& op,
                                                 const Target& target) const;

 private:
  std::string reason_for(const KernelSpec& kernel, const Target& target) const;

  // By target, source and symbol.
  std::map<std::tuple<std::string, std::string, std::string>, std::string> failures_;
};

}  // namespace pyhip_aot::tools
