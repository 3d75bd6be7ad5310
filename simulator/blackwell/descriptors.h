// tcgen05's descriptors, read as the PTX ISA lays them out. These throw Fault.
#pragma once

#include <cstdint>

#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator::blackwell {

enum class Encoding : uint8_t { kFp16, kBf16, kE4m3, kE2m1 };

struct Form {
  struct Side {
    Encoding encoding = Encoding::kFp16;
    bool is_transposed = false;
    int first_scale = 0;  // a byte of the word
  };

  int rows = 0;
  int width = 0;
  int depth = 0;
  int scales = 0;  // of a row
  bool has_e8m0 = false;
  Side left;
  Side right;
};

Form read_instruction_descriptor(sim_abi::TensorKind kind, uint32_t bits, int group);

void check_shared_descriptor(uint64_t bits);

}  // namespace pyhip_aot::simulator::blackwell
