// embedding, with a block for each token.
#pragma once

#include "common/row_team.h"

namespace pyhip_aot::device::rows {

template <class Config>
struct Embedding {
  using Shared = NoShared;

  struct Walk : Config {
    static constexpr i32 held = 4, streams = 1;
  };

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    if (block_number() >= static_cast<u32>(p.tokens)) return;
    const auto id = load_global<u32>(p.ids + block_number());
    with_real_type(p.dtype, [&]<class T>(T) {
      const RowTeam<Walk, T> team(p.tokens, p.hidden, block_number(), Config::threads, thread_id());
      T* y = team.row_of(p.y, p.ldy);
      if (id >= static_cast<u32>(p.vocab))
        return team.for_each([&](u32 column) { team.store(y + column, {}); });
      auto row = team.keep(static_cast<const T*>(p.table) + id * p.ld_table);
      const auto scaled = [&](f32 value) { return value * p.scale; };
      team.for_each([&](u32 column,
                        const auto& unit) { team.store(y + column, each(scaled, unit.values())); },
                    row);
    });
  }
};

}  // namespace pyhip_aot::device::rows
