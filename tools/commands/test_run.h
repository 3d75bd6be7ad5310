// Runs a package's kernels against their references, and says which to ban.
#pragma once

#include <set>

#include "tools/commands/common.h"

namespace pyhip_aot::tools {

class TestRun {
 public:
  // Tests the ops, problem and configuration that `options` name. Refuses if that leaves nothing.
  TestRun(const PackagePointer& package, const Options& options, const DeviceDescription& device);

  bool passed() const { return failures_ == 0; }

  // It holds no path, so that it can be sent to others.
  Report report(bool lists_passes) const;

 private:
  struct Result {
    Experiment experiment;
    Finding finding;
  };

  void test(Lab& lab, runtime::Op& op);
  void check(Lab& lab, const Experiment& experiment, const format::Index& index,
             uint32_t config_number);

  const Options& options_;
  const DeviceDescription& device_;
  fs::path package_;
  std::vector<Result> results_;
  std::vector<std::string> untested_;
  std::set<std::string> to_ban_;
  int64_t failures_ = 0;
};

}  // namespace pyhip_aot::tools
