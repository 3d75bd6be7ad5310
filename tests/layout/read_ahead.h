// A schedule from outside the library: it loads a slice's operands while the one before multiplies.
#pragma once

#include "common/schedule.h"

namespace pyhip_aot::device {

struct ReadAhead : InOrder {
  template <class Sums>
  struct Operands {
    typename Sums::Operand a[Sums::atoms_m];
    typename Sums::Operand b[Sums::atoms_n];

    template <class Stage>
    PYHIP_DEVICE void load(const Stage& stage, i32 slice) {
      PYHIP_UNROLL
      for (i32 i = 0; i < Sums::atoms_m; ++i) a[i] = Sums::load_a(stage.a, i, slice);
      PYHIP_UNROLL
      for (i32 j = 0; j < Sums::atoms_n; ++j) b[j] = Sums::load_b(stage.b, j, slice);
    }
  };

  template <i32 block_k, class Sums, class Stages>
  static PYHIP_DEVICE void run(Sums& sums, Stages& pipeline, i32 k) {
    constexpr i32 slices = Sums::template slices_of<decltype(Stages::Stage::a)>();
    PYHIP_NO_UNROLL
    for (i32 left = k; left > 0; left -= block_k) {
      const auto& stage = pipeline.next();
      add_step(sums, stage.a, stage.b, [&](Sums& into) PYHIP_INLINE {
        Operands<Sums> buffers[2];
        buffers[0].load(stage, 0);
        PYHIP_UNROLL
        for (i32 slice = 0; slice < slices; ++slice) {
          if (slice + 1 < slices) buffers[(slice + 1) % 2].load(stage, slice + 1);
          keep_order();
          const Operands<Sums>& now = buffers[slice % 2];
          into.multiply([&](i32 i) { return now.a[i]; }, [&](i32 j) { return now.b[j]; });
        }
      });
    }
    pipeline.finish();
  }
};

}  // namespace pyhip_aot::device
