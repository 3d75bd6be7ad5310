// A GEMM's main loop on tcgen05. The warps of a block are, in order:
//
//   eight consumers    each takes 16 rows of the finished sums from tensor memory
//   the loader         one thread, which fills the ring by TMA
//   the issuer         one thread, which drives the tensor core
//   any helpers        of the op's policy
//
// Tensor memory holds as many `buffers` of sums as fit, so one is multiplied into while another is
// stored. In a pair of blocks the first issues for both, and the second's issuer only tells it of
// each stage that has landed.
//
// To the policy of common/tma/operands.h an op adds its `kind`, and reading(arguments).
#pragma once

#include "common/blackwell/sums.h"
#include "common/tma/fp8_scales.h"
#include "common/tma/loading.h"

namespace pyhip_aot::device::blackwell {

using hopper::Steps;
using hopper::StoredAs;

inline constexpr i32 consumer_warps = 8, loader_warp = 8, issuer_warp = 9, first_helper_warp = 10;

struct Reading {
  bool is_bf16 = false;
  StoredAs a = {};
  StoredAs b = {};
};

// With `is_swapped`, b is the left operand, and a block has one tile.
template <class Config, class Operands, i32 width, i32 group, bool is_swapped>
class MainLoop {
  using Arguments = typename Config::Arguments;
  static constexpr Kind kind = Operands::kind;
  static constexpr bool sums_steps = Operands::sums_twice;

 public:
  using Stage =
      typename Operands::template Stage<typename Operands::template Tile<tensor_lanes, 1>,
                                        typename Operands::template Tile<width / group, 1>>;
  using Loading = hopper::LoadingLoop<Stage, Config::stages>;
  using Ring = typename Loading::Ring;

 private:
  static constexpr i32 slices = Stage::Left::k_slices;
  static constexpr i32 scale_words = slices * slice_scales(kind) / 4;
  static constexpr i32 left_scale_columns = scale_words * ScaleAtom::columns;
  static constexpr i32 scale_columns = left_scale_columns * (1 + cdiv(width, tensor_lanes));
  static constexpr i32 buffers =
      min(sums_steps ? 4 : (is_swapped ? 1 : 2), (tensor_columns - scale_columns) / width);
  static constexpr i32 columns = columns_to_allocate(buffers * width + scale_columns);

 public:
  struct Shared {
    [[no_unique_address]] Ring ring;  // the rest lies in its padding
    MBarrier summed[buffers];
    MBarrier drained[buffers];
    MBarrier ended;
    TensorAddress memory;
  };

  // For the whole block.
  PYHIP_DEVICE MainLoop(Shared& shared, i32 warp) : shared_(shared) {
    if (warp == 0 && hopper::elect_one()) init();
    if constexpr (group == 2) meet_pair();  // both must have started before either allocates
    if (warp == issuer_warp) allocate<group>(shared.memory, columns);
    fence_before_signal();
    barrier();
    if constexpr (group == 2) meet_pair();
    fence_after_wait();
    memory_ = load_shared<TensorAddress>(&shared.memory);
  }

  static PYHIP_DEVICE Steps all_steps(const Arguments& p) {
    return {0, cdiv(p.k, Config::block_k)};
  }

  template <class LeftRows, class RightRows>
  PYHIP_DEVICE void load(const LeftRows& left, const RightRows& right, Steps steps) {
    Loading::load(shared_.ring, at_, left, right, steps);
  }

  PYHIP_DEVICE void finish_loading() { shared_.ring.drain(at_); }

  template <class Tile>
  PYHIP_DEVICE void help(const Arguments& p, const Tile& tile, Steps steps, i32 warp) {
    Operands::help(p, shared_.ring, at_, tile, steps, warp - first_helper_warp);
  }

  // For the issuer's whole warp. for_each_tile(visit) gives the steps of each, at least one.
  template <class ForEachTile>
  PYHIP_DEVICE void issue(const Arguments& p, const ForEachTile& for_each_tile) {
    if (hopper::elect_one()) {
      if (is_first()) {
        for_each_tile([&](Steps steps) { multiply_tile(Operands::reading(p), steps); });
        hopper::let_next_kernel_start();
        for (i32 i = 0; i < buffers; ++i, buffer_.advance()) wait_until_drained();
        if constexpr (group == 2) shared_.ended.arrive_at_peer(1);
      } else {
        for_each_tile([&](Steps steps) { relay(steps); });
        hopper::let_next_kernel_start();
        shared_.ended.wait(0);
      }
    }
    hopper::sync_warp();
    fence_after_wait();
    deallocate<group>(memory_, columns);
  }

  static PYHIP_DEVICE i32 band_of_consumer(i32 warp) { return band_of(warp, warp / 4); }

  // For a consumer: its band of the next tile's product.
  PYHIP_DEVICE Accumulator<width> take(const Arguments& p, Steps steps, i32 band) {
    if constexpr (sums_steps) {
      Accumulator<width> total{};
      PYHIP_NO_UNROLL
      for (i32 step = steps.first; step < steps.end; ++step, at_.advance())
        add_scaled_step(Operands::has_blocks(p), band, total);
      return total;
    } else {
      const auto sums = load_sums<width>(wait_until_summed(band));
      give_back();
      return sums;
    }
  }

 private:
  static PYHIP_DEVICE bool is_first() { return group == 1 || hopper::cluster_rank() == 0; }

  static PYHIP_DEVICE void meet_pair() {
    hopper::cluster_arrive();
    hopper::cluster_wait();
  }

  PYHIP_DEVICE void init() {
    const i32 relays = is_first() ? group - 1 : 0;
    shared_.ring.init(1 + Operands::helper_warps * wave_size + relays,
                      1 + (sums_steps ? consumer_warps : 0));
    PYHIP_UNROLL
    for (i32 i = 0; i < buffers; ++i) {
      shared_.summed[i].init(1);
      shared_.drained[i].init(group * consumer_warps);
    }
    shared_.ended.init(1);
    hopper::publish_barriers();
  }

  PYHIP_DEVICE const Stage& wait_until_readable() {
    const Stage& stage = shared_.ring.wait_until_filled(at_);
    if constexpr (Operands::helper_warps > 0) hopper::publish_shared_writes();  // the helpers'
    return stage;
  }

  PYHIP_DEVICE void relay(Steps steps) {
    for (i32 step = steps.first; step < steps.end; ++step, at_.advance()) {
      wait_until_readable();
      shared_.ring.filled(at_).arrive_at_peer(0);
    }
  }

  PYHIP_DEVICE void multiply_tile(const Reading& reading, Steps steps) {
    PYHIP_NO_UNROLL
    for (i32 step = steps.first; step < steps.end; ++step, at_.advance()) {
      const bool starts = sums_steps || step == steps.first;
      if (starts) wait_until_drained();
      const Stage& stage = wait_until_readable();
      fence_after_wait();
      multiply_stage(stage, reading, !starts);
      commit<group>(shared_.ring.released(at_));
      if (sums_steps || step + 1 == steps.end) {
        commit<group>(shared_.summed[buffer_.slot]);
        buffer_.advance();
      }
    }
  }

  PYHIP_DEVICE void multiply_stage(const Stage& stage, const Reading& reading, bool add) const {
    const StoredAs left = is_swapped ? reading.b : reading.a;
    const StoredAs right = is_swapped ? reading.a : reading.b;
    PYHIP_UNROLL
    for (i32 slice = 0; slice < slices; ++slice) {
      const i32 scale = slice * slice_scales(kind);
      multiply<kind, group>(sums(), stage.left.descriptor(slice, left),
                            stage.right.descriptor(slice, right),
                            {group * tensor_lanes, width, reading.is_bf16, left.is_turned,
                             right.is_turned, scale % 4},
                            add || slice > 0, scales_from(stage, scale));
    }
  }

  // A word of each row's scales is copied just before the first product that needs it.
  PYHIP_DEVICE ScaleAddresses scales_from([[maybe_unused]] const Stage& stage,
                                          [[maybe_unused]] i32 scale) const {
    if constexpr (scale_words == 0) {
      return {};
    } else {
      constexpr i32 bands = cdiv(width, tensor_lanes);
      const i32 word = scale / 4;
      const TensorAddress first = memory_.right(buffers * width);
      const ScaleAddresses to{first.right(word * ScaleAtom::columns),
                              first.right(left_scale_columns + word * bands * ScaleAtom::columns)};
      if (scale % 4 != 0) return to;
      copy_scales<group>(to.left, stage.left.scales[0][word]);
      PYHIP_UNROLL
      for (i32 band = 0; band < bands; ++band)
        copy_scales<group>(to.right.right(band * ScaleAtom::columns),
                           stage.right.scales[band][word]);
      return to;
    }
  }

  PYHIP_DEVICE void add_scaled_step(bool has_blocks, i32 band, Accumulator<width>& total) {
    const Stage& stage = shared_.ring.wait_until_filled(at_);
    if constexpr (is_swapped) {
      const hopper::SwappedStepScales<width> scales(stage, band, has_blocks);
      const auto step = load_sums<width>(wait_until_summed(band));
      give_back();
      scales.add(stage, step, total);
      shared_.ring.release(at_);
    } else {
      constexpr i32 part = 64;
      static_assert(width % part == 0);
      const hopper::StepScales<width> scales(stage, band, has_blocks);
      shared_.ring.release(at_);
      const TensorAddress from = wait_until_summed(band);
      PYHIP_UNROLL
      for (i32 first = 0; first < width; first += part) {
        const auto step = load_sums<part>(from.right(first));
        if (first + part == width) give_back();
        PYHIP_UNROLL
        for (i32 i = 0; i < part / 2; ++i)
          total.sums[first / 2 + i] += step.sums[i] * scales[first / 2 + i];
      }
    }
  }

  PYHIP_DEVICE TensorAddress sums() const { return memory_.right(buffer_.slot * width); }

  PYHIP_DEVICE void wait_until_drained() { shared_.drained[buffer_.slot].wait(buffer_.lap ^ 1); }

  PYHIP_DEVICE TensorAddress wait_until_summed(i32 band) {
    take_over(shared_.summed[buffer_.slot], buffer_.lap);
    return sums().down(band * warp_rows);
  }

  PYHIP_DEVICE void give_back() {
    hand_over<group>(shared_.drained[buffer_.slot]);
    buffer_.advance();
  }

  Shared& shared_;
  TensorAddress memory_ = {};
  typename Ring::Cursor at_;
  hopper::RingCursor<buffers> buffer_;
};

}  // namespace pyhip_aot::device::blackwell
