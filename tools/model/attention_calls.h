// What ordinary and latent attention share.
#pragma once

#include "tools/model/call_list.h"

namespace pyhip_aot::tools {

// A rank's heads, as they lie in the activation "qkv".
struct OwnHeads {
  int64_t heads;
  int64_t kv_heads;
  int64_t value_size;  // the first channels of each head of values
};

// From "qkv" to "attended".
void add_cached_attention(CallList& list, const Attention& attention, const OwnHeads& own);

CallList::Sizes with(CallList::Sizes sizes, const CallList::Sizes& more);

// The dimensions of a call that writes the cache, reads it for each token, or attends over a whole
// prompt without it.
CallList::Sizes cache_write_sizes(const Step& step, int64_t heads);
CallList::Sizes decode_sizes(const Step& step, int64_t heads);
CallList::Sizes prompt_sizes(const Step& step, int64_t heads, bool is_causal);

}  // namespace pyhip_aot::tools
