// One tile of a GEMM on the tile library. Config::bug picks the one thing that it does wrong.
#pragma once

#include "common/accumulator.h"
#include "common/loader.h"
#include "common/output.h"

namespace pyhip_aot::device::planted {

template <class Config>
struct Product {
  static constexpr bool has(const char* bug) { return Config::bug == symbol(bug); }

  using Right = MatrixAtom<bf16, 16>;
  struct Atom : Right {
    static PYHIP_DEVICE Place a_place(u32 lane, u32 cell) {
      Place place = Right::a_place(lane, cell);
      if (has("wrong_operand_layout")) place.column ^= 1;
      return place;
    }

    // The layout of mma.sync, which no AMD instruction has.
    static PYHIP_DEVICE Place run_place(u32 lane, u32 run) {
      if (!has("wrong_result_layout")) return Right::run_place(lane, run);
      return {lane / 4, lane % 4 * 4};
    }
  };

  using Loader = PlainLoader<bf16, 32, 128, Config::threads, AlignedReader>;
  struct Shared {
    typename Loader::Tile a;
    typename Loader::Tile b;
  };

  static PYHIP_DEVICE void fill(Shared& shared, Loader& a, Loader& b) {
#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
    if constexpr (has("none") || has("missing_wait") || has("short_wait") ||
                  has("unfinished_copy")) {
      a.copy(shared.a);
      b.copy(shared.b);
      if constexpr (has("missing_wait")) {
        barrier();
      } else if constexpr (has("short_wait")) {
        barrier_after_copies<Loader::copies>();
      } else {
        barrier_after_copies<has("unfinished_copy") ? 1 : 0>();
      }
      return;
    }
#endif
    a.fetch();
    b.fetch();
    a.store(shared.a);
    if (!has("unwritten_lds")) b.store(shared.b);
    if (!has("missing_barrier")) barrier();
    if (has("missing_second_barrier")) a.store(shared.a);
  }

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    Loader a({has("read_null") ? nullptr : p.a, p.lda, has("read_past_end") ? 32 : p.m,
              has("read_padding") ? p.k + 8 : p.k});
    Loader b({p.b, p.ldb, p.n, p.k});
    fill(shared, a, b);

    Accumulator<Atom, 32, 32, 2, 2> sums;
    mma(sums, shared.a, shared.b);
    if (has("early_overwrite") && wave_id() == 3) a.store(shared.a);
    if (has("divergent_lanes") && lane_id() == 5) barrier();
    if (has("divergent_waves") && wave_id() == 2) barrier();
    if (has("lds_past_end")) store_shared(&shared + 1, 0);
    if (has("write_input")) store_global(const_cast<bf16*>(p.b), bf16{});
    const i32 rows = has("write_past_end") ? 32 : p.m;
    plain_output(p.c, p.ldc, rows, p.n, symbol("f32")).template take<symbol("f32")>(sums);
  }
};

}  // namespace pyhip_aot::device::planted
