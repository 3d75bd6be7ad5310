// Chooses a configuration for a problem: the exact row, else a near one, else a general entry.
#pragma once

#include <string>
#include <vector>

#include "runtime/package/section.h"
#include "runtime/problem.h"
#include "runtime/select/row_tree.h"

namespace pyhip_aot::runtime {

struct Controls {
  int64_t cus = 0;
  uint64_t max_workspace_bytes = UINT64_MAX;
  bool force_general = false;
  std::vector<std::string> banned;
};

inline constexpr uint32_t kNoRow = UINT32_MAX;

struct Choice {
  uint32_t config;
  uint32_t row;
  pyhip_aot_match match;
  uint64_t workspace_bytes;
};

// One candidate that a selection looked at.
struct Considered {
  uint32_t config;
  uint32_t row;
  int64_t distance;
  std::string lost_because;  // empty for the winner
};

using Explanation = std::vector<Considered>;

class Selector {
 public:
  // Both must outlive the selector.
  Selector(const Section& section, const Controls& controls);

  int64_t cus() const { return cus_; }

  // Allocates only to fail or to explain.
  Choice choose(const ResolvedProblem& problem, Explanation* explanation = nullptr) const;
  Choice choose_named(const ResolvedProblem& problem, std::string_view config) const;

  // Whether a configuration can run a problem here. If not, `why_not` (unless null) says why.
  bool fits(uint32_t config, const ResolvedProblem& problem, uint64_t& workspace_bytes,
            std::string* why_not) const;

 private:
  class Contest;

  void try_rows(Contest& contest) const;
  void try_general_entries(Contest& contest) const;
  [[noreturn]] void fail_no_kernel(const ResolvedProblem& problem) const;

  const Section& section_;
  const format::Index& index_;
  const Controls& controls_;
  int64_t cus_;
  std::vector<bool> banned_configs_;
};

}  // namespace pyhip_aot::runtime
