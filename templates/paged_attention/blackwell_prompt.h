// Prompts over a paged cache on Blackwell.
#pragma once

#include "attention/blackwell_block.h"
#include "paged_attention/paged_feed.h"

namespace pyhip_aot::device::attention {

template <class Config>
using Tcgen05Prompt =
    Tcgen05Block<Config, PagedFeed<Config, blackwell::tensor_lanes>, BandOfRuns<box_keys>>;

}  // namespace pyhip_aot::device::attention
