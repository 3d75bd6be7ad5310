// The first pass for fp8_tensor's one scale of x. A token that no expert here takes may be padding
// and hold anything, so it has no say.
#pragma once

#include "quantize/rows.h"

namespace pyhip_aot::device::moe {

template <class Config>
struct Survey : quantize::Survey<Config> {
  using Base = quantize::Survey<Config>;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, typename Base::Shared& shared) {
    Base::survey(p, shared, [&](u32 token) {
      i32 last_row = -1;
      for (i32 slot = 0; slot < p.topk; ++slot)
        last_row = max(last_row, load_global<i32>(p.row_of_slot + token * p.topk + slot));
      return last_row >= 0;
    });
  }
};

}  // namespace pyhip_aot::device::moe
