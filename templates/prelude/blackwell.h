// All of Blackwell's instructions: those of tma.h, and tcgen05.
#pragma once

#if !defined(PYHIP_AOT_HAS_TCGEN05)
#error "this target has no tcgen05; limit the variant to targets with has_tcgen05"
#endif

#include "prelude/tma.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/tcgen05.h"
#else
#include "prelude/tcgen05/memory.h"
#include "prelude/tcgen05/products.h"
#endif
