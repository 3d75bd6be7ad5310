// Hopper's own instructions. The files in hopper/ say what each does.
#pragma once

#include "prelude/hopper/types.h"

#if defined(PYHIP_AOT_SIM)
#include "prelude/sim/hopper.h"
#include "prelude/sim/packed.h"
#else
#include "prelude/hopper/cluster.h"
#include "prelude/hopper/copy.h"
#include "prelude/hopper/mbarrier.h"
#include "prelude/hopper/overlap.h"
#include "prelude/hopper/packed.h"
#include "prelude/hopper/tma.h"
#include "prelude/hopper/warp.h"
#include "prelude/hopper/wgmma.h"
#endif
