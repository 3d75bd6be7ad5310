// Holds a code object against what the runtime will pass it.
#pragma once

#include "tools/package/code_object.h"
#include "tools/plan/plan_file.h"

namespace pyhip_aot::tools {

// Refuses a kernel that the plan would launch wrongly, as far as its metadata can tell.
void check_against_plan(const KernelFacts& facts, const PlannedKernel& plan, const PlannedOp& op,
                        const PlannedTarget& target);

// Whether code that says it is for `code_target` belongs to the package target `target`.
bool is_code_for(std::string_view code_target, std::string_view target);

}  // namespace pyhip_aot::tools
