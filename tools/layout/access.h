// Threads that read or write a tile in shared memory, and the bank conflicts that they meet.
#pragma once

#include <string_view>
#include <vector>

#include "prelude/layout/fragment.h"

namespace pyhip_aot::tools {

struct TileAccess {
  std::vector<int> offsets;  // of each element of the tile, by its index
  device::Fragment fragment;
  int element_bytes;
  int vector;  // values that one instruction moves
  bool is_write;
};

struct BankReport {
  int instructions = 0;              // one for each wave
  int conflicts = 0;                 // cycles beyond the least
  std::vector<bool> is_in_conflict;  // for each element
};

// By the simulator's model of the target's banks. Throws Error if no instruction could do it.
BankReport count_conflicts(const TileAccess& access, std::string_view target);

}  // namespace pyhip_aot::tools
