// HIP limits a grid's first axis to 2^32 threads, so a manifest folds up to 2^32 blocks as
// grid = ["min(blocks, 1048576)", "cdiv(blocks, 1048576)"]. The last row may have spare ones.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

PYHIP_DEVICE u32 block_number() { return static_cast<u32>(block_y()) << 20 | block_x(); }

}  // namespace pyhip_aot::device
