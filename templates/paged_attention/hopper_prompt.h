// Prompts over a paged cache on Hopper.
#pragma once

#include "attention/hopper_block.h"
#include "paged_attention/paged_feed.h"

namespace pyhip_aot::device::attention {

template <class Config>
using WgmmaPrompt = WgmmaBlock<Config, PagedFeed<Config, hopper::wgmma_rows>, BandOfRuns<box_keys>>;

}  // namespace pyhip_aot::device::attention
