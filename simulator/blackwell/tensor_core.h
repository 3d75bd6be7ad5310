// What tcgen05.mma and tcgen05.cp compute. The layouts follow the PTX ISA, and share no code with
// the kernels.
#pragma once

#include <span>

#include "simulator/blackwell/tensor_memory.h"
#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator::blackwell {

// A block that takes part. chunk_at(offset) checks and gives 16 bytes of its shared memory.
struct Member {
  TensorMemory* memory;
  std::function<const std::byte*(uint32_t)> chunk_at;
};

// These throw Fault.
void multiply(const sim_abi::TensorInstruction& instruction, std::span<const Member> group,
              const Access& access);
void copy_to_each_quarter(const sim_abi::TensorInstruction& instruction, const Member& block,
                          const Access& access);

}  // namespace pyhip_aot::simulator::blackwell
