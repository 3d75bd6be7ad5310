// A schedule for eight waves, two on each SIMD. The second four run one barrier behind the first,
// so that one wave of a SIMD multiplies while the other loads. A turn of loading and multiplying
// covers a quarter of the wave's sums, for a whole step of k.
#pragma once

#include "common/accumulator.h"
#include "common/pipeline.h"

namespace pyhip_aot::device {

// Keeps every stage full: an operand's tile is replaced as soon as it has been read.
template <class LoaderA, class LoaderB, i32 stages, bool async_copy>
class RefillingPipeline {
 public:
  using Stage = OperandStage<LoaderA, LoaderB>;
  using Shared = Stage[stages];

  PYHIP_DEVICE RefillingPipeline(Shared& shared, const typename LoaderA::Source& a,
                                 const typename LoaderB::Source& b)
      : shared_(shared), a_(a), b_(b) {
    if constexpr (!async_copy) {
      b_.fetch();
      keep_order();
      a_.fetch();
    }
    PYHIP_UNROLL
    for (i32 stage = 0; stage < stages; ++stage) {
      refill_b();
      refill_a();
    }
    barrier_for_next();
  }

  PYHIP_DEVICE const Stage& stage() const { return shared_[current_]; }

  PYHIP_DEVICE void refill_b() { refill(b_, shared_[current_].b); }

  // Follows refill_b(), and moves on to the next stage.
  PYHIP_DEVICE void refill_a() {
    refill(a_, shared_[current_].a);
    if constexpr (stages > 1) current_ = current_ + 1 == stages ? 0 : current_ + 1;
  }

  // A barrier that leaves the copies in flight.
  static PYHIP_DEVICE void barrier_for_turn() { meet<stages>(); }
  // One before which the wave's part of the next stage has landed.
  static PYHIP_DEVICE void barrier_for_next() { meet<stages - 1>(); }
  static PYHIP_DEVICE void finish() { meet<0>(); }

 private:
  template <class Loader>
  static PYHIP_DEVICE void refill(Loader& loader, typename Loader::Tile& tile) {
    keep_order();
    if constexpr (async_copy) {
      loader.copy(tile);
    } else {
      loader.store(tile);
      loader.fetch();
    }
    keep_order();
  }

  template <i32 stages_in_flight>
  static PYHIP_DEVICE void meet() {
    keep_order();
#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
    if constexpr (async_copy) {
      barrier_after_copies<stages_in_flight*(LoaderA::copies + LoaderB::copies)>();
    }
#endif
    if constexpr (!async_copy) barrier();
    keep_order();
  }

  Shared& shared_;
  LoaderA a_;
  LoaderB b_;
  u32 current_ = 0;
};

struct PingPong {
  template <class Config, class LoaderA, class LoaderB, bool async_copy>
  using Pipeline = RefillingPipeline<LoaderA, LoaderB, Config::stages, async_copy>;

  template <i32 block_k, class Sums, class Stages>
  static PYHIP_DEVICE void run(Sums& sums, Stages& pipeline, i32 k) {
    using Step = Quarters<Sums, Stages>;
    const bool is_behind = wave_id() >= 4;
    if (is_behind) Stages::barrier_for_turn();
    PYHIP_NO_UNROLL
    for (i32 left = k; left > 0; left -= block_k) {
      Step step{sums, pipeline.stage()};
      step.load_b(0);
      step.load_a(0);
      Stages::barrier_for_turn();
      step.multiply(0, 0);

      step.load_b(1);
      Stages::barrier_for_turn();
      step.multiply(0, 1);

      // The waves behind have now read all of b, and after the next turn all of a.
      step.load_a(1);
      pipeline.refill_b();
      Stages::barrier_for_turn();
      step.multiply(1, 1);

      pipeline.refill_a();
      Stages::barrier_for_next();
      step.multiply(1, 0);
    }
    if (!is_behind) Stages::barrier_for_turn();
    pipeline.finish();
  }

 private:
  // The operands of one step that are in registers: either half of a, and both halves of b.
  template <class Sums, class Stages>
  struct Quarters {
    static constexpr i32 slices = Sums::template slices_of<decltype(Stages::Stage::a)>();
    static constexpr i32 rows = Sums::atoms_m / 2, columns = Sums::atoms_n / 2;
    // As FP8's block scales are. A wave's columns must share one.
    static constexpr bool is_scaled = requires(typename Stages::Stage s) { s.a.scale(0); };

    Sums& sums;
    const typename Stages::Stage& stage;
    typename Sums::Operand a[slices][rows] = {};
    typename Sums::Operand b[slices][2 * columns] = {};
    f32 a_scales[rows] = {};
    f32 b_scale = 0;

    PYHIP_DEVICE void load_a(i32 half) {
      PYHIP_UNROLL
      for (i32 slice = 0; slice < slices; ++slice) {
        PYHIP_UNROLL
        for (i32 i = 0; i < rows; ++i) a[slice][i] = Sums::load_a(stage.a, half * rows + i, slice);
      }
      if constexpr (is_scaled) {
        PYHIP_UNROLL
        for (i32 i = 0; i < rows; ++i)
          a_scales[i] = stage.a.scale(Sums::run_place(half * rows + i, 0, 0).row);
      }
    }

    PYHIP_DEVICE void load_b(i32 half) {
      PYHIP_UNROLL
      for (i32 slice = 0; slice < slices; ++slice) {
        PYHIP_UNROLL
        for (i32 j = half * columns; j < (half + 1) * columns; ++j) {
          b[slice][j] = Sums::load_b(stage.b, j, slice);
        }
      }
      if constexpr (is_scaled) {
        if (half == 0) b_scale = stage.b.scale(Sums::run_place(0, 0, 0).column);
      }
    }

    // Ends with the barrier that hands the matrix pipe to the SIMD's other wave.
    PYHIP_DEVICE void multiply(i32 half_a, i32 half_b) {
      set_priority<1>();
      if constexpr (is_scaled) {
        add_scaled(half_a * rows, half_b * columns);
      } else {
        add(half_a * rows, half_b * columns);
      }
      sums.pin_sums();
      set_priority<0>();
      Stages::barrier_for_turn();
    }

    PYHIP_DEVICE void add(i32 first_row, i32 first_column) {
      PYHIP_UNROLL
      for (i32 slice = 0; slice < slices; ++slice) {
        PYHIP_UNROLL
        for (i32 atom = 0; atom < rows * columns; ++atom) {
          const i32 i = atom % rows, j = first_column + atom / rows;
          sums.multiply(first_row + i, j, a[slice][i], b[slice][j]);
        }
      }
    }

    // An atom's product is scaled while a later one is made.
    PYHIP_DEVICE void add_scaled(i32 first_row, i32 first_column) {
      constexpr i32 atoms = rows * columns, lag = 2;
      typename Sums::Atom::Result products[atoms] = {};
      PYHIP_UNROLL
      for (i32 atom = 0; atom < atoms + lag; ++atom) {
        if (atom < atoms) {
          PYHIP_UNROLL
          for (i32 slice = 0; slice < slices; ++slice) {
            Sums::Atom::multiply(products[atom], a[slice][atom % rows],
                                 b[slice][first_column + atom / rows]);
          }
        }
        keep_order();
        if (const i32 made = atom - lag; made >= 0) {
          sums.add_scaled(first_row + made % rows, first_column + made / rows, products[made],
                          a_scales[made % rows] * b_scale);
        }
        keep_order();
      }
    }
  };
};

}  // namespace pyhip_aot::device
