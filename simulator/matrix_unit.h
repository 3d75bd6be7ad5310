// MFMA, WMMA and mma.sync on a wave's raw registers. The lane layouts follow AMD's matrix
// instruction calculator and its emulator, and the PTX ISA. They share no code with the kernels, so
// a kernel's mistake shows.
#pragma once

#include <span>

#include "simulator/architecture.h"
#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator {

// `detail` is sim_abi::matrix_detail(). Throws Fault if the target has no such instruction.
void run_matrix_instruction(const Architecture& architecture, int detail,
                            std::span<const sim_abi::Matrix* const> lanes);

}  // namespace pyhip_aot::simulator
