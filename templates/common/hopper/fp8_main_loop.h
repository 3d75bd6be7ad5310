// The main loop for FP8. wgmma keeps too few bits of a long FP8 sum, so each step of 128 is summed
// apart and then added in f32, which is also where the scales enter.
#pragma once

#include "common/hopper/main_loop.h"
#include "common/tma/fp8_scales.h"

namespace pyhip_aot::device::hopper {

struct Fp8Weights {
  bool has_blocks;  // of scales
  bool is_shuffled = false;
};

// Overwrites `block` with a step's product for the right operand's rows from `first`.
template <class Stage, i32 width>
PYHIP_DEVICE void start_fp8_block(const Stage& stage, i32 warp, i32 first, bool is_left_shuffled,
                                  bool is_right_shuffled, Accumulator<width>& block) {
  pin(block);
  wgmma_begin();
  PYHIP_UNROLL
  for (i32 slice = 0; slice < Stage::Left::k_slices; ++slice) {
    wgmma<e4m3fn>(block,
                  stage.left.operand(warp / warpgroup_warps * wgmma_rows, slice, is_left_shuffled),
                  stage.right.operand(first, slice, is_right_shuffled), slice > 0);
  }
  wgmma_commit();
}

// For a warpgroup, with `a` on the left: overwrites `total` with the product over `steps`. It adds
// while the other warpgroup multiplies. The widest tile has registers for half of a step's product
// at a time.
template <class Ring, i32 width>
PYHIP_DEVICE void multiply_fp8(Ring& ring, typename Ring::Cursor& at, i32 warp, Steps steps,
                               Fp8Weights weights, Accumulator<width>& total) {
  constexpr i32 part = width > 192 ? width / 2 : width;
  total = {};
  PYHIP_UNROLL_BY(4)
  for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
    const auto& stage = ring.wait_until_filled(at);
    const StepScales<width> scales(stage, warp, weights.has_blocks);
    Accumulator<part> block;  // NOLINT(*-member-init): wgmma overwrites it
    PYHIP_UNROLL
    for (i32 first = 0; first < width; first += part) {
      start_fp8_block(stage, warp, first, false, weights.is_shuffled, block);
      wgmma_wait<0>();
      pin(block);
      if (first + part == width) ring.release(at);
      PYHIP_UNROLL
      for (i32 i = 0; i < part / 2; ++i)
        total.sums[first / 2 + i] += block.sums[i] * scales[first / 2 + i];
    }
  }
}

// With `b` on the left.
template <class Stage, i32 width>
PYHIP_DEVICE void add_swapped_fp8_step(const Stage& stage, i32 warp, Fp8Weights weights,
                                       Accumulator<width>& total) {
  Accumulator<width> block;  // NOLINT(*-member-init): wgmma overwrites it
  start_fp8_block(stage, warp, 0, weights.is_shuffled, false, block);
  const SwappedStepScales<width> scales(stage, warp, weights.has_blocks);
  wgmma_wait<0>();
  pin(block);
  scales.add(stage, block, total);
}

// As multiply_fp8(). It counts on memory's pace to hide its waits.
template <class Ring, i32 width>
PYHIP_DEVICE void multiply_swapped_fp8(Ring& ring, typename Ring::Cursor& at, i32 warp, Steps steps,
                                       Fp8Weights weights, Accumulator<width>& total) {
  total = {};
  PYHIP_NO_UNROLL
  for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
    add_swapped_fp8_step(ring.wait_until_filled(at), warp, weights, total);
    ring.release(at);
  }
}

}  // namespace pyhip_aot::device::hopper
