// The consumers' main loop for MXFP4 weights: each lane decodes its codes in registers, as wgmma's
// 64-row operand, against activations that lie in shared memory in the order of mxfp4_operands.h.
#pragma once

#include "common/hopper/mxfp4_operands.h"
#include "common/hopper/swizzled_tile.h"
#include "common/tma/pipeline.h"
#include "common/tma/scheduler.h"
#include "prelude/hopper.h"

namespace pyhip_aot::device::hopper {

template <i32 block_m, i32 block_n>
struct Mxfp4Stage {
  using Activations = SwizzledTile<bf16, block_m, mxfp4_step>;
  Activations activations;
  Chunk codes[block_n][4];  // four lanes read a whole row, so this needs no swizzle
};

// The scales of one lane's blocks in one row of the weights. Rows of scales are seldom aligned well
// enough for TMA, so they come a byte at a time, a batch ahead of their use.
class ScaleStream {
 public:
  static constexpr i32 batch_steps = 4;

  PYHIP_DEVICE ScaleStream(const u8* row, i32 row_blocks, Steps steps)
      : next_(row + 4 * steps.first + own_block()),
        blocks_left_(min(row_blocks, 4 * steps.end) - 4 * steps.first - own_block()) {}

  // A row's lanes ask L2 for its next 256 bytes.
  PYHIP_DEVICE void prefetch() const {
    const i32 ahead = min(own_block() * 64, blocks_left_ - 1);
    if (ahead >= 0) prefetch_line(next_ + ahead);
  }

  // Starts to load a batch. Past the end of K the codes are zeros, which any finite scale keeps.
  PYHIP_DEVICE void request() {
    PYHIP_UNROLL
    for (i32 i = 0; i < batch_steps; ++i)
      requested_[i] = 4 * i < blocks_left_ ? load_global<u8>(next_ + 4 * i) : 0;
    next_ += 4 * batch_steps;
    blocks_left_ -= 4 * batch_steps;
  }

  PYHIP_DEVICE void next_batch() {
    batch_ = requested_[0] | requested_[1] << 8 | requested_[2] << 16 | requested_[3] << 24;
    request();
  }

  PYHIP_DEVICE u32 next_pair() {
    const u32 scale = batch_ & 0xFF;
    batch_ >>= 8;
    return scale_pair(scale);
  }

 private:
  const u8* next_;
  i32 blocks_left_;
  u32 requested_[batch_steps] = {};
  u32 batch_ = 0;
};

// One block of the weights.
struct ScaledCodes {
  Chunk codes;
  u32 scales;  // from scale_pair()
};

// For a warpgroup: starts to add the product of each lane's `word`th eight codes. Two such batches
// stay in flight while the next is decoded.
template <class Activations, i32 width>
PYHIP_DEVICE void multiply_word(const ScaledCodes& upper, const ScaledCodes& lower, i32 word,
                                const Activations& activations, bool add,
                                Accumulator<width>& accumulator) {
  const Chunk above = decode_pairs(upper.codes[word], upper.scales);
  const Chunk below = decode_pairs(lower.codes[word], lower.scales);
  RegisterOperand first{above[0], below[0], above[1], below[1]};
  RegisterOperand second{above[2], below[2], above[3], below[3]};
  pin(first);
  pin(second);
  wgmma_begin();
  wgmma<bf16>(accumulator, first, activations.operand(0, 2 * word), add);
  wgmma<bf16>(accumulator, second, activations.operand(0, 2 * word + 1), true);
  wgmma_commit();
  wgmma_wait<2>();
}

// For a warpgroup: overwrites the accumulator with the product over `steps` steps, if there are
// any. The lane's rows of the tile are `row` and the second of OwnOperand. Their streams have their
// first batch requested.
template <class Ring, i32 width>
PYHIP_DEVICE void multiply_mxfp4(Ring& ring, typename Ring::Cursor& at, i32 row,
                                 ScaleStream& upper_scales, ScaleStream& lower_scales, i32 steps,
                                 Accumulator<width>& accumulator) {
  typename Ring::Cursor previous = at;
  pin(accumulator);
  for (i32 batch = 0; batch < steps; batch += ScaleStream::batch_steps) {
    upper_scales.next_batch();
    lower_scales.next_batch();
    const i32 end = min(steps, batch + ScaleStream::batch_steps);
#pragma unroll 1
    for (i32 step = batch; step < end; ++step, previous = at, at.advance()) {
      const auto& stage = ring.wait_until_filled(at);
      const ScaledCodes upper{load_shared<Chunk>(&stage.codes[row][own_block()]),
                              upper_scales.next_pair()};
      const ScaledCodes lower{
          load_shared<Chunk>(&stage.codes[row + OwnOperand::down(1)][own_block()]),
          lower_scales.next_pair()};
      PYHIP_UNROLL
      for (i32 word = 0; word < 4; ++word) {
        multiply_word(upper, lower, word, stage.activations, step > 0 || word > 0, accumulator);
        if (word == 1) ring.release(previous, step > 0);
      }
    }
  }
  wgmma_wait<0>();
  pin(accumulator);
  ring.release(previous);
}

}  // namespace pyhip_aot::device::hopper
