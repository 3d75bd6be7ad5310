// Programmatic dependent launch. A step with `overlaps_previous` may start while the kernel before
// it still runs. Without that attribute these do nothing.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// Every access to global memory, prefetches aside, must come after this.
PYHIP_DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// The next kernel may start once a thread of every block has said so.
PYHIP_DEVICE void let_next_kernel_start() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}

// Asks L2 for a line. L2 is coherent, so this is safe even while another kernel writes the line.
PYHIP_DEVICE void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address) : "memory");
}

}  // namespace pyhip_aot::device::hopper
