// TMA, mbarriers, clusters and the warp instructions that came with them. Later GPUs keep these, in
// the namespace of the one that brought them. The files in tma/ say what each does.
#pragma once

#if !defined(PYHIP_AOT_HAS_TMA)
#error "this target has no TMA; limit the variant to targets with has_tma"
#endif

#include "prelude/wgmma/types.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/tma.h"
#else
#include "prelude/nvidia/overlap.h"
#include "prelude/tma/boxes.h"
#include "prelude/tma/cluster.h"
#include "prelude/tma/copy.h"
#include "prelude/tma/mbarrier.h"
#include "prelude/tma/warp.h"
#endif
