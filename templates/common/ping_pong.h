// A schedule for eight waves, two on each SIMD. The second four run one barrier behind the first,
// so that one wave of a SIMD multiplies while the other loads. A turn of loading and multiplying
// covers half of the wave's sums, or a quarter, for a whole step of k.
#pragma once

#include "common/accumulator.h"
#include "common/pipeline.h"

namespace pyhip_aot::device {

// Keeps every stage full: an operand's tile is replaced as soon as it has been read.
template <class LoaderA, class LoaderB, i32 stages, bool async_copy>
class RefillingPipeline {
 public:
  static_assert(async_copy ? stages == 2 : stages <= 2);
  static constexpr bool copies = async_copy;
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
      if (stage > 0) advance();
      refill_b();
      if (!async_copy || stage == 0) refill_a();  // the first turn copies the other
    }
    barrier_for_next();
  }

  PYHIP_DEVICE const Stage& stage() const { return shared_[current_]; }
  PYHIP_DEVICE const Stage& next_stage() const { return shared_[next()]; }

  // Comes between two steps' refills.
  PYHIP_DEVICE void advance() {
    if constexpr (async_copy) {
      a_.advance();
      b_.advance();
    }
  }

  PYHIP_DEVICE void refill_b() { refill(b_, shared_[current_].b); }

  // Follows refill_b(), and moves on to the next stage.
  PYHIP_DEVICE void refill_a() {
    refill(a_, shared_[current_].a);
    current_ = next();
  }

  // A barrier that leaves the copies in flight.
  static PYHIP_DEVICE void barrier_for_turn() { meet<1, 2>(); }
  // One after refill_b(), before which the wave's part of the other stage has landed.
  static PYHIP_DEVICE void barrier_for_next() { meet<0, 1>(); }
  static PYHIP_DEVICE void finish() { meet<0, 0>(); }

 private:
  PYHIP_DEVICE u32 next() const { return stages == 1 ? 0 : current_ ^ 1; }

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

  template <i32 tiles_of_a, i32 tiles_of_b>  // that may stay in flight
  static PYHIP_DEVICE void meet() {
    keep_order();
#if defined(PYHIP_AOT_HAS_ASYNC_COPY)
    if constexpr (async_copy) {
      barrier_after_copies<tiles_of_a * LoaderA::copies + tiles_of_b * LoaderB::copies>();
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
    Quarters<Sums, Stages> step(sums);
    const bool is_behind = wave_id() >= 4;
    if constexpr (!Stages::copies) step.load_b(pipeline.stage(), 0);
    if (is_behind) Stages::barrier_for_turn();
    PYHIP_NO_UNROLL
    for (i32 left = k; left > 0; left -= block_k) {
      if constexpr (Stages::copies) {
        step_in_halves(step, pipeline);
      } else {
        step_in_quarters(step, pipeline);
      }
    }
    if (!is_behind) Stages::barrier_for_turn();
    pipeline.finish();
    step.finish();
  }

 private:
  // Each turn replaces the tile that the turn before has read to its end.
  template <class Step, class Stages>
  static PYHIP_DEVICE void step_in_halves(Step& step, Stages& pipeline) {
    const auto& stage = pipeline.next_stage();
    step.load_b(stage, 0);
    step.load_b(stage, 1);
    step.load_a(stage, 0);
    step.load_scales(stage, 0);
    pipeline.refill_a();
    Stages::barrier_for_turn();
    step.multiply(0, 0, /*ends_turn=*/false);
    step.multiply(0, 1);

    step.load_a(stage, 1);
    step.load_scales(stage, 1);
    pipeline.advance();
    pipeline.refill_b();
    Stages::barrier_for_next();
    step.multiply(1, 0, /*ends_turn=*/false);
    step.multiply(1, 1);
  }

  // Twice the barriers, which let one stage do.
  template <class Step, class Stages>
  static PYHIP_DEVICE void step_in_quarters(Step& step, Stages& pipeline) {
    step.load_a(pipeline.stage(), 0);
    step.load_scales(pipeline.stage(), 0);
    Stages::barrier_for_turn();
    step.multiply(0, 0);

    step.load_b(pipeline.stage(), 1);
    step.load_scales(pipeline.stage(), 1);
    Stages::barrier_for_turn();
    step.multiply(0, 1);

    // The waves behind have now read all of b, and after the next turn all of a.
    step.load_a(pipeline.stage(), 1);
    pipeline.refill_b();
    Stages::barrier_for_turn();
    step.multiply(1, 0);

    step.load_b(pipeline.next_stage(), 0);
    pipeline.refill_a();
    Stages::barrier_for_turn();
    step.multiply(1, 1);
  }

  // The operands of one step that are in registers: either half of a, and both halves of b.
  template <class Sums, class Stages>
  class Quarters {
    using Stage = typename Stages::Stage;
    using Operand = typename Sums::Operand;
    static constexpr i32 slices = Sums::template slices_of<decltype(Stage::a)>();
    static constexpr i32 rows = Sums::atoms_m / 2, columns = Sums::atoms_n / 2;
    // As FP8's block scales are. A wave's columns must share one.
    static constexpr bool scales_products = requires(Stage s) { s.a.scale(0); };
    static constexpr bool scales_operands = requires(Operand o) { o.scale; };

   public:
    PYHIP_DEVICE explicit Quarters(Sums& sums) : sums_(sums) {}

    PYHIP_DEVICE void load_a(const Stage& stage, i32 half) {
      PYHIP_UNROLL
      for (i32 i = 0; i < slices * rows; ++i)
        a_[i / rows][i % rows] = Sums::load_a(stage.a, half * rows + i % rows, i / rows);
    }

    PYHIP_DEVICE void load_b(const Stage& stage, i32 half) {
      PYHIP_UNROLL
      for (i32 i = 0; i < slices * columns; ++i) {
        const i32 j = half * columns + i % columns;
        b_[i / columns][j] = Sums::load_b(stage.b, j, i / columns);
      }
    }

    // Those of a half of a. They go apart from it, to even out the turns.
    PYHIP_DEVICE void load_scales(const Stage& stage, i32 half) {
      PYHIP_UNROLL
      for (i32 i = half * rows; i < (half + 1) * rows; ++i) {
        if constexpr (scales_products) a_factors_[i] = stage.a.scale(Sums::run_place(i, 0, 0).row);
        if constexpr (scales_operands) {
          PYHIP_UNROLL
          for (i32 slice = 0; slice < slices; ++slice)
            a_scales_[slice][i] = stage.a.scales.read(Sums::a_place(i, slice, 0));
        }
      }
      if constexpr (scales_products) {
        if (half == 0) b_factor_ = stage.b.scale(Sums::run_place(0, 0, 0).column);
      }
    }

    // The barrier that hands the matrix pipe to the SIMD's other wave comes before the last
    // product, since that wave takes a while to wake.
    PYHIP_DEVICE void multiply(i32 half_a, i32 half_b, bool ends_turn = true) {
      constexpr i32 atoms = rows * columns;
      set_priority<1>();
      PYHIP_UNROLL
      for (i32 turn = 0; turn < atoms * slices; ++turn) {
        const i32 atom = scales_products ? turn / slices : turn % atoms;
        const i32 slice = scales_products ? turn % slices : turn / atoms;
        const i32 i = half_a * rows + atom % rows, j = half_b * columns + atom / rows;
        if (ends_turn && turn + 1 == atoms * slices) {
          set_priority<2>();
          Stages::barrier_for_turn();
        }
        Operand a = a_[slice][atom % rows];
        if constexpr (scales_operands) a.scale = a_scales_[slice][i];
        if constexpr (scales_products) {
          if (slice == 0) newest_ = {{}, a_factors_[i] * b_factor_};
          Sums::Atom::multiply(newest_.product, a, b_[slice][j]);
          keep_order();
          if (slice + 1 == slices) add_oldest((2 * half_a + half_b) * atoms + atom - 2);
          keep_order();
        } else {
          sums_.multiply(i, j, a, b_[slice][j]);
          sums_.pin_sums(i, j);
        }
      }
      if (ends_turn) set_priority<0>();
      keep_order();
    }

    PYHIP_DEVICE void finish() {
      if constexpr (scales_products) {
        add_oldest(-2);
        add_oldest(-1);
        i32 atom = 0;
        sums_.update_runs(sums_, [&](Place /*place*/, const Run& /*zeros*/, const Run& /*same*/) {
          const i32 own = atom++;
          return scaled_[own / Sums::atoms_n][own % Sums::atoms_n];
        });
      }
    }

   private:
    struct Unscaled {
      typename Sums::Atom::Result product;
      f32 factor;
    };

    // A product is scaled two atoms after it was made, which may be in the next turn or step.
    // `number` is its place in a step.
    PYHIP_DEVICE void add_oldest(i32 number) {
      constexpr i32 atoms = rows * columns;
      const i32 quarter = (number + 4 * atoms) / atoms % 4, atom = (number + atoms) % atoms;
      Run& total = scaled_[quarter / 2 * rows + atom % rows][quarter % 2 * columns + atom / rows];
      PYHIP_UNROLL
      for (i32 e = 0; e < Run::size; ++e) {
        total[e] += oldest_.product[e] * oldest_.factor;
        pin(total[e]);  // a packed instruction could not run beside the matrix pipe
      }
      oldest_ = older_;
      older_ = newest_;
    }

    Sums& sums_;
    Operand a_[slices][rows] = {};
    Operand b_[slices][2 * columns] = {};
    u32 a_scales_[slices][2 * rows] = {};
    f32 a_factors_[2 * rows] = {};
    f32 b_factor_ = 0;
    Unscaled newest_ = {};
    Unscaled older_ = {};
    Unscaled oldest_ = {};
    Run scaled_[2 * rows][2 * columns] = {};  // the sums until the end, as single registers
  };
};

}  // namespace pyhip_aot::device
