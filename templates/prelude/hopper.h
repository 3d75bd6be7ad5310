// All of Hopper's instructions: those of tma.h, and wgmma, which no later GPU has.
#pragma once

#if !defined(PYHIP_AOT_HAS_WGMMA)
#error "this target has no wgmma; limit the variant to targets with has_wgmma"
#endif

#include "prelude/tma.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/packed.h"
#include "prelude/sim/wgmma.h"
#else
#include "prelude/nvidia/packed.h"
#include "prelude/wgmma/instructions.h"
#endif
