// Finds the loop in which a kernel does its products, and what each wave runs in a usual turn.
#pragma once

#include "tools/isa/machine_code.h"

namespace pyhip_aot::tools {

using Turn = std::vector<const Instruction*>;

struct MainLoop {
  Turn lower;                 // of a block's first half of waves
  Turn upper;                 // the same, unless the other half has a loop of its own
  bool is_staggered = false;  // the second half passes one more barrier on its way in
};

// The inner loop that holds the matrix pipe longest. A branch in it is taken to pass over whatever
// neither multiplies nor loads a tile.
std::optional<MainLoop> find_main_loop(const MachineCode& code);

}  // namespace pyhip_aot::tools
