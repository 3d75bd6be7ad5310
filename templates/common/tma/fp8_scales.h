// The f32 scales of FP8 operands, for a main loop that sums each step of 128 apart.
#pragma once

#include "common/tma/scheduler.h"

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

// The same with `b` on the left.
template <i32 width>
class SwappedStepScales {
  using Own = typename Accumulator<width>::Own;

 public:
  template <class Stage>
  PYHIP_DEVICE SwappedStepScales(const Stage& stage, i32 warp, bool has_blocks)
      : of_b_{weight_scale(stage, has_blocks, warp_rows * warp),
              weight_scale(stage, has_blocks, warp_rows * warp + Own::down(1))} {}

  template <class Stage>
  PYHIP_DEVICE void add(const Stage& stage, const Accumulator<width>& block,
                        Accumulator<width>& total) const {
    PYHIP_UNROLL
    for (i32 c = 0; c < Own::columns; c += 2) {
      const auto of_a = load_shared<Vector<f32, 2>>(&stage.a_scales[Own::column(c)]);
      PYHIP_UNROLL
      for (i32 r = 0; r < Own::rows; ++r) {
        total.at(r, c) += block.at(r, c) * (of_a[0] * of_b_[r]);
        total.at(r, c + 1) += block.at(r, c + 1) * (of_a[1] * of_b_[r]);
      }
    }
  }

 private:
  f32 of_b_[Own::rows];
};

}  // namespace pyhip_aot::device::hopper
