// c = a * b^T for few rows, in one launch. A block takes a small tile, and its waves divide k. Each
// runs a main loop of its own, and the first then adds up their sums in order.
#pragma once

#include "common/block_gemm.h"
#include "common/quantising_policy.h"

namespace pyhip_aot::device {

// What a policy sees: a block of one wave.
template <class Config>
struct OfOneWave : Config {
  static constexpr i32 threads = wave_size;
};

// Config gives block_m, block_n, block_k, waves and lookahead. A wave reads `lookahead` stretches
// of k in turn, which keeps that many tiles in flight with shared memory for only one.
template <class Config, class Policy>
class WaveGemms {
  static constexpr i32 block_m = Config::block_m, block_n = Config::block_n,
                       block_k = Config::block_k;
  using LoaderA = typename Policy::LoaderA;
  using LoaderB = typename Policy::LoaderB;
  using Stage = OperandStage<LoaderA, LoaderB>;
  static constexpr bool surveys = requires { requires Policy::surveys_rows; };

 public:
  using Sums = Accumulator<typename Policy::Atom, block_m, block_n, 1, 1>;
  using Problem = GemmProblem<Policy>;

  union OfWave {
    Stage stage;
    Run runs[Sums::lane_runs][wave_size];
  };
  using OfWaves = Vector<OfWave, Config::waves>;
  struct WithSurvey : OfWaves {
    fp8::RowSurvey<block_m, Config::waves> survey;
  };
  using Shared = Either<surveys, WithSurvey, OfWaves>;

  // For a wave: the tile's unscaled sums over one of `parts` of k. If the policy surveys rows,
  // every wave of the block comes here once.
  static PYHIP_DEVICE Sums sum_part(Shared& shared, const Problem& problem, Place corner, i32 part,
                                    i32 parts) {
    const i32 depth = block_k * cdiv(problem.a.columns, block_k * parts * Config::lookahead);
    const i32 first = part * Config::lookahead * depth;
    Stretches<Config::lookahead> stretches(problem, corner, first, depth);
    if constexpr (surveys) {  // while the first weights are on their way
      shared.survey.take(problem.a.values.block(corner.row, 0, block_m, problem.a.columns));
      stretches.fit(shared.survey);
    }
    Sums sums;
    PYHIP_NO_UNROLL
    for (i32 left = min(depth, problem.a.columns - first); left > 0; left -= block_k)
      stretches.add_step(sums, shared[wave_id()].stage);
    return sums;
  }

  // For the whole block, before total().
  static PYHIP_DEVICE void offer(Shared& shared, const Sums& sums) {
    i32 number = 0;
    sums.for_each_run([&](Place /*place*/, const Run& run) {
      store_shared(&shared[wave_id()].runs[number++][lane_id()], run);
    });
    barrier();
  }

  // Of the waves from `first` on.
  template <bool are_integers = is_same<typename Policy::Atom, MatrixAtom<i8, 16>>>
  static PYHIP_DEVICE Sums total(const Shared& shared, i32 first, i32 count) {
    using Parts = Vector<Either<are_integers, i32, f32>, Run::size>;
    Sums sums;
    i32 number = 0;
    sums.update_runs(sums, [&](Place /*place*/, const Run& /*zeros*/, const Run& /*same*/) {
      Parts run{};
      PYHIP_UNROLL
      for (i32 wave = 0; wave < Config::waves; ++wave) {
        if (wave >= count) continue;
        const auto part = load_shared<Parts>(&shared[first + wave].runs[number][lane_id()]);
        PYHIP_UNROLL
        for (i32 i = 0; i < Run::size; ++i) run[i] += part[i];
      }
      ++number;
      return bit_cast<Run>(run);
    });
    return sums;
  }

  static PYHIP_DEVICE void scale(const Shared& shared, const Problem& problem, Place corner,
                                 Sums& sums) {
    if constexpr (surveys) {
      problem.scales.apply(sums, corner,
                           [&](u32 row) { return shared.survey.group_of(problem.a, row).scale(); });
    } else {
      problem.scales.apply(sums, corner);
    }
  }

 private:
  class Stretch {
   public:
    PYHIP_DEVICE Stretch(const Problem& problem, Place corner, i32 first, i32 depth)
        : a_(problem.a.block(corner.row, first, block_m, depth)),
          b_(problem.b.block(corner.column, first, block_n, depth)) {
      b_.fetch();
      a_.fetch();
      keep_order();
    }

    PYHIP_DEVICE void fit(const auto& survey) { a_.fit(survey); }

    PYHIP_DEVICE void add_step(Sums& sums, Stage& stage) {
      b_.store(stage.b);
      b_.fetch();
      keep_order();
      a_.store(stage.a);
      a_.fetch();
      keep_order();
      wave_barrier();
      mma(sums, stage.a, stage.b);
      wave_barrier();
      keep_order();
    }

   private:
    LoaderA a_;
    LoaderB b_;
  };

  template <i32 count>
  struct Stretches {
    PYHIP_DEVICE Stretches(const Problem& problem, Place corner, i32 first, i32 depth)
        : own(problem, corner, first, depth), rest(problem, corner, first + depth, depth) {}

    PYHIP_DEVICE void fit(const auto& survey) {
      own.fit(survey);
      rest.fit(survey);
    }

    PYHIP_DEVICE void add_step(Sums& sums, Stage& stage) {
      own.add_step(sums, stage);
      rest.add_step(sums, stage);
    }

    Stretch own;
    Either<count == 2, Stretch, Stretches<count - 1>> rest;
  };
};

template <class Config, template <class, bool> class PolicyFor>
struct SkinnyGemm {
  using Policy = PolicyFor<OfOneWave<Config>, true>;
  using Gemms = WaveGemms<Config, Policy>;
  using Shared = typename Gemms::Shared;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& shared) {
    // Reading the arguments anew leaves the main loop enough scalar registers.
    const auto read_problem = [&] {
      return Policy::template problem<typename Gemms::Problem>(read_anew(p), block_z());
    };
    const Place corner{static_cast<u32>(block_y() * Config::block_m),
                       static_cast<u32>(block_x() * Config::block_n)};
    Gemms::offer(shared, Gemms::sum_part(shared, read_problem(), corner, wave_id(), Config::waves));
    if (wave_id() != 0) return;
    auto sums = Gemms::total(shared, 0, Config::waves);
    const auto problem = read_problem();
    Gemms::scale(shared, problem, corner, sums);
    problem.c.block(corner.row, corner.column, Config::block_m, Config::block_n)
        .template take<Policy::usual_output>(sums);
  }
};

}  // namespace pyhip_aot::device
