// Q(a) on its way into a stage of the Hopper kernel.
#pragma once

#include "common/tma/scheduler.h"
#include "gemm_mxfp4/hopper_block_loop.h"

namespace pyhip_aot::device::gemm_mxfp4 {

// Warps of the block quantise it from `a`. Every column of blocks repeats that work, which for
// small m costs less than another kernel. A warp takes eight rows of a step at a time, a lane one
// block.
template <class Config>
class FusedActivations {
  using Arguments = typename Config::Arguments;
  using Values = Vector<Chunk, 4>;
  using Own = Share<in_reading_order(8, 4)>;
  static_assert(Config::block_k == 4 * mxfp4::block_values);

 public:
  static constexpr i32 warps = Config::quantisers;
  static constexpr i32 arrivals = Config::block_m / 8;

  template <class Ring>
  static PYHIP_DEVICE void produce(const Arguments& arguments, Ring& ring, i32 first_row,
                                   hopper::Steps steps, i32 warp) {
    const i32 tile_row = warp % arrivals * 8;
    const i32 row = first_row + tile_row + Own::row();
    const bf16* source = arguments.a + row * arguments.lda;
    const i32 end = row < arguments.m ? min(arguments.k, steps.end * Config::block_k) : 0;
    i32 step = steps.first + warp / arrivals;
    typename Ring::Cursor at;
    at.advance(warp / arrivals);

    // The first column of blocks asks L2 for them all.
    for (i32 ahead = 0; ahead < Config::stages && block_x() < Config::split_k; ahead += stride) {
      if (column(step + ahead) < end) hopper::prefetch_line(source + column(step + ahead));
    }
    hopper::wait_for_previous_kernel();
    Values next = load(source, column(step), end);
    for (; step < steps.end; step += stride, at.advance(stride)) {
      const Values values = next;
      next = load(source, column(step + stride), end);
      quantise(values, ring.wait_until_free(at).activations, tile_row);
      hopper::publish_shared_writes();
      hopper::sync_warp();
      if (lane_id() == 0) ring.filled(at).arrive();
    }
  }

 private:
  // Steps between a warp's turns. More than a lap would mistake one lap's release for another's.
  static constexpr i32 stride = warps / arrivals;
  static_assert(warps % arrivals == 0 && stride <= Config::stages);

  static PYHIP_DEVICE i32 column(i32 step) {
    return step * Config::block_k + Own::rank_in_row() * mxfp4::block_values;
  }

  static PYHIP_DEVICE Values load(const bf16* row, i32 first, i32 end) {
    Values values{};
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      if (first < end) values[i] = load_global<Chunk>(row + first + 8 * i);
    }
    return values;
  }

  template <class Tile>
  static PYHIP_DEVICE void quantise(const Values& values, Tile& tile, i32 tile_row) {
    u32 largest = hopper::largest_pair(values[0]);
    PYHIP_UNROLL
    for (i32 i = 1; i < 4; ++i) {
      largest = hopper::larger_magnitudes(largest, hopper::largest_pair(values[i]));
    }
    const hopper::BlockRounder rounder(largest);
    PYHIP_UNROLL
    for (i32 i = 0; i < 4; ++i) {
      using Address = hopper::MatrixAddress<8>;
      hopper::store_matrices(tile.chunk_at(tile_row + Address::row(), 4 * i + Address::column()),
                             rounder(hopper::in_pairs(values[i])));
    }
  }
};

}  // namespace pyhip_aot::device::gemm_mxfp4
