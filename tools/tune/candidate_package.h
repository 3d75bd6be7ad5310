// Configurations built through the ordinary build, for measuring or for telling whether they
// changed.
#pragma once

#include <memory>
#include <optional>

#include "runtime/package/section.h"
#include "tools/build/builder.h"

namespace pyhip_aot::tools {

class CandidatePackage {
 public:
  // Configurations that do not compile are left out; so are all, if the deadline passes.
  CandidatePackage(const Catalog& catalog, const BuildSettings& settings, const CompiledOp& op,
                   const std::vector<Config>& configs, Clock::time_point deadline);

  const std::shared_ptr<const runtime::Package>& package() const { return package_; }

  // Of the instructions of all the configuration's kernels; empty if it was left out.
  std::string digest(const std::string& config) const;

  // The names of those of its kernels that spill registers.
  std::set<std::string> spilling_kernels() const;

 private:
  std::shared_ptr<const runtime::Package> package_;
  std::optional<runtime::Section> section_;
};

}  // namespace pyhip_aot::tools
