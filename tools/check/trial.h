// One problem on one device, with inputs from its reference: checks and times configurations on it.
#pragma once

#include <string>
#include <vector>

#include "tools/check/compare.h"

namespace pyhip_aot::tools {

// An empty `config` is whatever the runtime selects.
pyhip_aot_selection select_on(runtime::Op& op, const runtime::Problem& problem,
                              const std::string& config);

class Trial {
 public:
  Trial(Workbench& bench, runtime::Op& op, const runtime::Problem& problem,
        const std::vector<fs::path>& references, Inputs inputs);

  pyhip_aot_selection select(const std::string& config) const {
    return select_on(op_, problem_, config);
  }

  // Checks every element of every output, and that nothing around them was written.
  Verdict check(const pyhip_aot_selection& selection);
  double time(const pyhip_aot_selection& selection, int replays) {
    return device_.time(selection, replays);
  }

 private:
  struct Output {
    size_t tensor;
    Expectation expectation;
    // Where the reference gave only a sample: the general variant's output, which passed on it.
    std::string baseline = {};
  };

  void make_baselines();
  std::string review() const;

  runtime::Op& op_;
  runtime::Problem problem_;
  runtime::ResolvedProblem resolved_;
  Reference reference_;
  DeviceProblem device_;
  std::vector<Output> outputs_;
  std::vector<size_t> reviewed_;  // outputs that the reference judges itself
  std::string downloaded_;
};

}  // namespace pyhip_aot::tools
