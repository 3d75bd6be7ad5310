// The main loop for FP8. wgmma keeps too few bits of a long FP8 sum, so each step of 128 is summed
// apart and then added in f32, which is also where the scales enter.
#pragma once

#include "common/hopper/main_loop.h"

namespace pyhip_aot::device::hopper {

inline constexpr i32 fp8_step = 128;

// `a` is the activations, whose every row has a scale in each step, and `b` the weights.
template <class LeftTile, class RightTile, i32 block_m, i32 block_n>
struct Fp8Stage {
  using Left = LeftTile;
  using Right = RightTile;
  Left left;
  Right right;
  f32 a_scales[block_m];
  f32 b_scales[block_n / 8];  // for each eight rows, if it is scaled in blocks
};

// For a whole warp, which makes wave_size arrivals on each stage. a_scale(row) and b_scale(row / 8)
// point at a row's scale for step 0. A step moves the former by `a_stride`, which may be 0.
template <i32 block_m, i32 block_n, class Ring, class ScaleOfA, class ScaleOfB>
PYHIP_DEVICE void copy_fp8_scales(Ring& ring, typename Ring::Cursor& at, Steps steps,
                                  bool has_blocks, i64 a_stride, const ScaleOfA& a_scale,
                                  const ScaleOfB& b_scale) {
  static_assert(block_n / 8 <= wave_size);
  constexpr i32 rounds = cdiv(block_m, wave_size);
  const f32* of_a[rounds];
  PYHIP_UNROLL
  for (i32 i = 0; i < rounds; ++i) of_a[i] = a_scale(i * wave_size + lane_id());
  const f32* of_b = b_scale(lane_id());
  PYHIP_NO_UNROLL
  for (i32 step = steps.first; step < steps.end; ++step, at.advance()) {
    auto& stage = ring.wait_until_free(at);
    PYHIP_UNROLL
    for (i32 i = 0; i < rounds; ++i) {
      const i32 row = i * wave_size + lane_id();
      if (row < block_m) copy_word(&stage.a_scales[row], of_a[i] + step * a_stride);
    }
    if (has_blocks && lane_id() < block_n / 8) copy_word(&stage.b_scales[lane_id()], of_b + step);
    arrive_after_copies(ring.filled(at));
  }
}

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

template <class Stage>
PYHIP_DEVICE f32 weight_scale(const Stage& stage, bool has_blocks, i32 row) {
  return has_blocks ? load_shared<f32>(&stage.b_scales[row / 8]) : 1.0F;
}

// A lane's scales in one step, with `a` on the left.
template <i32 width>
class StepScales {
  using Own = typename Accumulator<width>::Own;
  // A tile starts on a multiple of its width, so this many columns share one of b's scales.
  static constexpr i32 span = min(width & -width, 128);

 public:
  template <class Stage>
  PYHIP_DEVICE StepScales(const Stage& stage, i32 warp, bool has_blocks) {
    PYHIP_UNROLL
    for (i32 r = 0; r < Own::rows; ++r)
      of_a_[r] = load_shared<f32>(&stage.a_scales[warp_rows * warp + Own::row(r)]);
    PYHIP_UNROLL
    for (i32 i = 0; i < width / span; ++i) of_b_[i] = weight_scale(stage, has_blocks, i * span);
  }

  // Of the lane's i-th sum.
  PYHIP_DEVICE f32 operator[](i32 i) const {
    return of_a_[Own::row_of(i)] * of_b_[Own::right(Own::column_of(i)) / span];
  }

 private:
  f32 of_a_[Own::rows] = {};
  f32 of_b_[width / span] = {};
};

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
  using Own = typename Accumulator<width>::Own;
  const f32 of_b[Own::rows] = {
      weight_scale(stage, weights.has_blocks, warp_rows * warp),
      weight_scale(stage, weights.has_blocks, warp_rows * warp + Own::down(1))};
  wgmma_wait<0>();
  pin(block);
  PYHIP_UNROLL
  for (i32 c = 0; c < Own::columns; c += 2) {
    const auto of_a = load_shared<Vector<f32, 2>>(&stage.a_scales[Own::column(c)]);
    PYHIP_UNROLL
    for (i32 r = 0; r < Own::rows; ++r) {
      total.at(r, c) += block.at(r, c) * (of_a[0] * of_b[r]);
      total.at(r, c + 1) += block.at(r, c + 1) * (of_a[1] * of_b[r]);
    }
  }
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
