// What the simulator form of a plain HIP or CUDA kernel and libpyhip_aot_sim.so know of each other.
// Any change but an addition at the end needs a new sim_abi::abi_version.
//
// A kernel is a library of its own. It exports `<symbol>.lane`, a SourceEntry; `<symbol>.info`, a
// KernelInfo; and `<symbol>.parameters`, an array of Parameter.
#pragma once

#include "../abi.h"

namespace pyhip_aot::sim_abi {

struct Parameter {
  unsigned offset;
  unsigned bytes;
  unsigned is_pointer;
};

struct Position {
  unsigned thread;
  unsigned block[3];
  unsigned grid[3];
};

enum class Access : unsigned char { kRead, kWrite, kVolatileRead, kVolatileWrite, kAtomic };

// A shuffle and a vote in one, among the lanes that reach it together.
struct Exchange {
  unsigned long long value = 0;
  int from_lane = 0;
  unsigned long long mask = 0;  // the lanes that must take part, or 0 if the source names none
  unsigned long long result = 0;
  unsigned long long active = 0;
  unsigned long long nonzero = 0;  // the lanes whose value is not 0
};

// Each acts for the running lane. A call that finds a fault does not return.
struct SourceHooks {
  Position (*position)();
  // `variable` tells one __shared__ variable from another, and is null for dynamic shared memory.
  void* (*shared_variable)(const void* variable, unsigned long bytes, unsigned long alignment);
  void (*access)(const void* address, unsigned long bytes, Access);
  void (*enter_function)(const void* return_address);
  void (*leave_function)();
  void (*enter_block)(const void* code);
  int (*barrier)(bool vote, int line);  // gives the number of the block's threads that voted
  void (*wave_barrier)(unsigned long long mask, int line);
  void (*exchange)(Exchange*, int line);
  void (*multiply)(Matrix*, int detail, int line);
  void (*wait_for_previous_kernel)();
  void (*fail)(const char* cause, const char* detail, const char* file, int line);
};

using SourceEntry = void(const void* arguments, const SourceHooks* hooks);

}  // namespace pyhip_aot::sim_abi
