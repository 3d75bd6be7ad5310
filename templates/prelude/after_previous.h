// Lets any kernel be launched while the one before it still runs, which hides the launch.
#pragma once

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/tma.h"
#else
#include "prelude/nvidia/overlap.h"
#endif

namespace pyhip_aot::device {

// A kernel may have prefetch(), which runs meanwhile.
template <class Kernel>
struct AfterPrevious {
  using Shared = typename Kernel::Shared;

  template <class Arguments>
  static PYHIP_DEVICE void run(const Arguments& arguments, Shared& shared) {
    if constexpr (requires { Kernel::prefetch(arguments); }) Kernel::prefetch(arguments);
    hopper::wait_for_previous_kernel();
    hopper::let_next_kernel_start();
    Kernel::run(arguments, shared);
  }
};

}  // namespace pyhip_aot::device
