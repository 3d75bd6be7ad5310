// attention on Hopper.
#pragma once

#include "attention/dense_feed.h"
#include "attention/hopper_block.h"
#include "attention/hopper_transpose.h"

namespace pyhip_aot::device::attention {

// Tiles of transposed values start at whole runs.
template <class Config, class Mask = Either<sizeof(Element<Config::factor>) == 1,
                                            BandOfRuns<transposed_run>, JobBand>>
using WgmmaForward = WgmmaBlock<Config, DenseFeed<Config, hopper::wgmma_rows, Mask>, Mask>;

}  // namespace pyhip_aot::device::attention
