// Which query each row of a tile is.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::attention {

struct Query {
  i32 token;  // of its sequence
  i32 head;
};

// The heads that share a KV head share its tiles too: a sequence's rows run through the `group`
// heads of each token in turn. A block's rows past the last repeat it.
struct QueryRows {
  i32 first_row;
  i32 tokens;
  i32 first_head;
  i32 group;

  PYHIP_DEVICE u32 count() const { return tokens * group - first_row; }

  PYHIP_DEVICE Query operator[](u32 row) const {
    const u32 index = first_row + min(row, count() - 1);
    return {static_cast<i32>(index / group), first_head + static_cast<i32>(index % group)};
  }
};

}  // namespace pyhip_aot::device::attention
