// Finds where machine code uses a register too early, on any path. The hardware does not wait in
// these places, so the result would be wrong now and then.
#pragma once

#include "tools/isa/machine_code.h"

namespace pyhip_aot::tools {

// A sentence for each instruction that uses:
//   - a load's register, before an s_waitcnt that covers the load
//   - a matrix instruction's result, before the wait states that the ISA manual asks for
//   - in a matrix instruction, what a vector one wrote less than two wait states before
std::vector<std::string> find_hazards(const MachineCode& code, const Target& target);

}  // namespace pyhip_aot::tools
