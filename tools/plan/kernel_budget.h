// Chooses the few kernels that serve a table's rows best.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tools/plan/row.h"

namespace pyhip_aot::tools {

// One way to serve a row.
struct Offer {
  const Variant* variant;
  std::vector<int64_t> parameters;
  std::vector<std::string> kernels;
  double slowdown;  // its time over that of the row's best
};

std::vector<std::string> kernel_names(const Config& config);

// The row's own configuration first, then the others that the model does not rule out, with the
// general entries. None is taken to beat a choice that was measured or reported. Only a limit on
// the kernels has a use for those that are slower.
std::vector<Offer> offers_by_model(const CompiledOp& op, const Row& row, bool with_slower = true);

struct Allotment {
  std::vector<const Offer*> chosen;  // one a row
  size_t kernels;
  double mean_slowdown;  // geometric
  double worst_slowdown;

  std::string summary() const;
};

// The general entries' kernels and `kept` count towards `max_kernels`, and are always there.
Allotment allot_kernels(const CompiledOp& op, const std::vector<std::vector<Offer>>& offers,
                        size_t max_kernels, std::set<std::string> kept = {});

}  // namespace pyhip_aot::tools
