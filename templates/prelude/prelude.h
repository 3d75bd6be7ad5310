// Every generated source includes this first. It picks the AMD, NVIDIA or simulator form of the
// device primitives (docs/kernels.md lists them) and of PYHIP_AOT_KERNEL(name, Config, Kernel).
#pragma once

#include "prelude/types.h"
#include "prelude/vector.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/memory.h"
#include "prelude/sim/primitives.h"
#elif defined(PYHIP_AOT_AMD)
#include "prelude/amd/memory.h"
#include "prelude/amd/primitives.h"
#elif defined(PYHIP_AOT_NVIDIA)
#include "prelude/nvidia/memory.h"
#include "prelude/nvidia/primitives.h"
#else
#error "define PYHIP_AOT_AMD or PYHIP_AOT_NVIDIA"
#endif

#include "prelude/convert.h"
