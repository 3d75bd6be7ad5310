// Predicts a plan's time from what its steps say of their work and what the target can do. The
// prediction is an expression like any other, so the planner, the tuner and the runtime share it.
#pragma once

#include "tools/plan/variant.h"

namespace pyhip_aot::tools {

Node predict_ns(const std::vector<StepNodes>& steps, Node problem_bytes, Scope& variant_scope,
                const Target& target);

}  // namespace pyhip_aot::tools
