// Finds the fastest right configuration for one problem.
#pragma once

#include <optional>

#include "tools/tune/candidate_package.h"
#include "tools/tune/journal.h"
#include "tools/tune/search.h"

namespace pyhip_aot::tools {

struct ContestRules {
  std::string device;  // its name, as a row records it
  Clock::time_point deadline;
  bool tries_all;  // however long the problem takes
  bool trusts_journal;
  std::set<std::string> kernels_in_use;  // win a dead heat, which keeps the package small
};

struct ContestResult {
  const Contender* winner = nullptr;
  double us = 0;
  int tried = 0;
  std::vector<Finding> rejected;
  bool ran_out_of_time = false;
};

ContestResult hold_contest(Lab& lab, Journal& journal, const CandidatePackage& built,
                           const Experiment& experiment, const std::vector<Contender>& contenders,
                           const ContestRules& rules);

}  // namespace pyhip_aot::tools
