// repetition_penalty, with a thread for each logit.
#pragma once

#include "common/long_grid.h"
#include "common/units.h"

namespace pyhip_aot::device::sample {

template <class Config>
struct RepetitionPenalty {
  using Shared = NoShared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    const u32 row_blocks = cdiv<u32>(p.vocab, Config::threads);
    const i64 row = block_number() / row_blocks;
    const u32 id = block_number() % row_blocks * Config::threads + thread_id();
    if (row >= p.rows || id >= static_cast<u32>(p.vocab)) return;
    u8* const seen = p.seen + row * p.vocab + id;
    const bool is_last = load_global<u32>(p.ids + row) == id;
    f32 logit = load_real(p.logits, p.dtype, row * p.ld_logits + id);
    if (load_global<u8>(seen) != 0 || is_last)
      logit = logit < 0 ? logit * p.penalty : logit / p.penalty;
    if (is_last) store_global(seen, u8{1});
    store_global(p.y + row * p.ldy + id, logit);
  }
};

}  // namespace pyhip_aot::device::sample
