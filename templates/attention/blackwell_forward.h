// attention on Blackwell.
#pragma once

#include "attention/blackwell_block.h"
#include "attention/dense_feed.h"

namespace pyhip_aot::device::attention {

template <class Config>
using Tcgen05Forward = Tcgen05Block<Config, DenseFeed<Config, blackwell::tensor_lanes>>;

}  // namespace pyhip_aot::device::attention
