// Which points of an op's search spaces are worth building and timing for a problem.
#pragma once

#include <vector>

#include "tools/table/table.h"

namespace pyhip_aot::tools {

inline constexpr size_t kDefaultCandidates = 96;

struct Contender {
  Config config;
  int64_t predicted_ns = 0;
};

// The row's present choice, the model's `count` favourites, then a general entry. Each variant that
// the model does not rule out has a share, so that an error in one's figures cannot hide it.
std::vector<Contender> choose_contenders(const CompiledOp& op, const Row& row, size_t count);

}  // namespace pyhip_aot::tools
