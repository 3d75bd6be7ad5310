// softmax for a few long rows, with a block for each part of one. It runs twice: first to measure
// the parts, and then, if it `finishes`, to join their measures and store.
#pragma once

#include "softmax/softmax.h"

namespace pyhip_aot::device::rows {

template <class Config>
struct SoftmaxParts {
  using Shared = typename Softmax<Config>::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    with_real_type(p.dtype, [&]<class T>(T) {
      constexpr i32 width = Config::threads * Config::held * RowTeam<Config, T>::width;
      const i32 first = block_x() * width;
      const RowTeam<Config, T> team(p.rows, min(p.cols - first, width), block_y(), Config::threads,
                                    thread_id());
      Spread* parts = static_cast<Spread*>(p.spreads) + i64{block_y()} * p.parts;
      auto x = team.keep(team.row_of(p.x, p.ldx) + first);
      if (p.finishes != 0)
        return joined(parts, p.parts, shared)
            .store_shares(team, x, team.row_of(p.y, p.ldy) + first);
      const Spread spread = Spread::of_row(team, Config::threads, x, shared);
      if (thread_id() == 0) store_global(parts + block_x(), spread);
    });
  }

 private:
  static PYHIP_DEVICE Spread joined(const Spread* parts, i32 count, Shared& shared) {
    return Spread::of(Config::threads, shared, [&](const auto& visit) {
      for (i32 i = thread_id(); i < count; i += Config::threads) {
        const auto part = load_global<Spread>(parts + i);
        visit(part.largest, part.sum);
      }
    });
  }
};

}  // namespace pyhip_aot::device::rows
