// Chooses a configuration for a problem: the exact row, else the near row that the cost model
// favours, else a general entry.
#pragma once

#include <string>
#include <vector>

#include "runtime/package/section.h"
#include "runtime/problem.h"
#include "runtime/select/cost_model.h"
#include "runtime/select/row_tree.h"

namespace pyhip_aot::runtime {

struct Controls {
  int64_t cus = 0;
  int64_t largest_cluster = INT64_MAX;
  bool overlaps_launches = true;
  uint64_t max_workspace_bytes = UINT64_MAX;
  bool force_general = false;
  std::vector<std::string> banned;
};

inline constexpr uint32_t kNoRow = UINT32_MAX;
inline constexpr uint32_t kMaxLayers = 16;

struct Choice {
  uint32_t config = 0;
  uint32_t row = kNoRow;
  pyhip_aot_match match = PYHIP_AOT_MATCH_GENERAL;
  uint64_t workspace_bytes = 0;
  uint32_t depth = 0;  // how many layers down the configuration is
};

// One candidate that a selection looked at.
struct Considered {
  Neighbour row;
  float predicted_ns;
  std::string lost_because;  // empty for the winner
};

using Explanation = std::vector<Considered>;

class Selector {
 public:
  // `lower` selects for the same op in the next layer down. All three must outlive this.
  Selector(const Section& section, const Controls& controls, const Selector* lower = nullptr);

  int64_t cus() const { return cus_; }

  // Allocates only to fail or to explain.
  Choice choose(const ResolvedProblem& problem, Explanation* explanation = nullptr) const;
  Choice choose_named(const ResolvedProblem& problem, std::string_view config) const;

  // Whether a configuration of this layer can run a problem. If not, `why_not` (unless null) says
  // why.
  bool fits(uint32_t config, const ResolvedProblem& problem, uint64_t& workspace_bytes,
            std::string* why_not) const;

 private:
  class Contest;

  // A configuration's parts, looked up once.
  struct Plan {
    Code code;
    const format::Variant* variant;
    std::span<const format::Work> work;
    Hardware hardware;
    uint16_t work_end;
    uint16_t fits;
    uint16_t workspace_bytes;
    bool is_banned;
  };

  float predict(uint32_t config, const ResolvedProblem& problem) const;
  float doubt(uint32_t config, const ResolvedProblem& problem) const;
  [[noreturn]] void fail_no_kernel(const ResolvedProblem& problem) const;

  const Section& section_;
  const format::Index& index_;
  const Controls& controls_;
  const Selector* lower_;
  int64_t cus_;
  ProblemType type_;
  RowTree rows_;
  std::vector<uint32_t> plainer_groups_;
  std::vector<Plan> plans_;
};

}  // namespace pyhip_aot::runtime
