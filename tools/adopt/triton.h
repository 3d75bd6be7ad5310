// What Triton's cache says of a kernel. Beside NAME.cubin or NAME.hsaco, NAME.json has the launch's
// warps and shared memory, and NAME.ttir the parameters' names, types and assumed alignments.
#pragma once

#include "tools/adopt/foreign_kernel.h"

namespace pyhip_aot::tools {

// Does nothing unless Triton's JSON lies beside the kernel's file.
void add_triton_facts(ForeignKernel& kernel);

}  // namespace pyhip_aot::tools
