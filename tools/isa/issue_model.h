// Estimates a main loop's speed by issuing its instructions on a model of one CU, or RDNA's pair of
// them: four SIMDs, each with a vector and a matrix pipe, which share one pipe to LDS and one to
// memory.
//
// It knows nothing of clocks, power, bank conflicts or the caches' misses.
#pragma once

#include <map>

#include "tools/isa/main_loop.h"

namespace pyhip_aot::tools {

// In cycles. docs/amd.md says where each comes from. They are never fitted to our own kernels.
struct CuTiming {
  int slot = 4;
  int lds_bytes = 128;  // in a cycle
  int lds_latency = 64;
  int lds_backlog = 32;  // past which the next instruction must wait to be issued
  int memory_bytes = 64;
  int memory_latency = 600;
  int memory_backlog = 64;
  int scalar_memory_latency = 160;
  int branch = 16;
  int barrier = 8;
};

CuTiming timing_of(const Target& target);

struct LoopEstimate {
  double cycles = 0;                         // in which each of the CU's blocks makes one turn
  double matrix_use = 0;                     // as a share of the four pipes' time
  int64_t flops = 0;                         // of one block's turn
  double loaded_bytes = 0;                   // from memory, in a cycle
  std::map<std::string, double> waits = {};  // shares of the waves' time, by what they wait for
};

LoopEstimate estimate_loop(const MainLoop& loop, const CuTiming& timing, int blocks,
                           int block_waves);

// What the CU has asked for and not yet got, in the mean, when all its loads go to a busy HBM.
double bytes_in_flight(const MainLoop& loop, CuTiming timing, int blocks, int block_waves);

}  // namespace pyhip_aot::tools
