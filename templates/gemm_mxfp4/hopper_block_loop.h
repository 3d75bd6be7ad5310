// The consumers' main loop where we write the activations ourselves, and so may choose the order of
// k. Of each 128 values, a row's lane t decodes block t, which spares it the other blocks' codes
// and scales. Each eight values of a block become the pairs (0, 2), (1, 3), (4, 6) and (5, 7), so
// in a row of activations chunk q holds pair q of each of the four blocks.
#pragma once

#include "common/hopper/packed_main_loop.h"
#include "gemm_mxfp4/hopper_rounder.h"

namespace pyhip_aot::device::hopper {

inline constexpr i32 step_blocks = 4;

PYHIP_DEVICE Chunk in_pairs(const Chunk& values) {
  return {select_bytes(values[0], values[1], 0x5410), select_bytes(values[0], values[1], 0x7632),
          select_bytes(values[2], values[3], 0x5410), select_bytes(values[2], values[3], 0x7632)};
}

// Eight codes as four pairs. One lookup gives a magnitude as the low byte of a bf16, where the bits
// count in units of 2^-133, and the high byte is the sign alone. No bf16 is as large as 2^132, so
// the table counts a half as 21 units, and multiplying by 2^132 / 21 rounds to the exact value.
PYHIP_DEVICE Chunk decode_pairs(u32 codes, u32 scales) {
  // Bit 0 of a scale is clear. Using it stops ptxas from reloading the constant for each lookup.
  const u32 table_low = 0x3F2A1500 | (scales & 1);  // 0, 21, 42, 63
  constexpr u32 table_high = 0xFCA87E54;            // 84, 126, 168, 252
  constexpr u32 to_unit = twice(0x7F43);
  const u32 magnitudes = codes & 0x77777777;
  const u32 first = select_bytes(table_low, table_high, magnitudes);
  const u32 second = select_bytes(table_low, table_high, magnitudes >> 16);
  const u32 even_signs = codes << 4 & 0x80808080;
  const u32 odd_signs = codes & 0x80808080;
  Chunk pairs{select_bytes(first, even_signs, 0x5240), select_bytes(first, odd_signs, 0x5341),
              select_bytes(second, even_signs, 0x7260), select_bytes(second, odd_signs, 0x7361)};
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) pairs[i] = multiply_pairs(multiply_pairs(pairs[i], to_unit), scales);
  return pairs;
}

// The scales of a lane's blocks in one row. They come a byte at a time, a batch ahead of their use.
class ScaleStream {
 public:
  static constexpr i32 batch_steps = 4;

  PYHIP_DEVICE ScaleStream(const Matrix<const u8>& scales, i32 row)
      : next_(scales.data + row * scales.stride + OwnOperand::rank_in_row()),
        blocks_left_(scales.columns - OwnOperand::rank_in_row()) {}

  PYHIP_DEVICE void skip(i32 blocks) {
    next_ += blocks;
    blocks_left_ -= blocks;
  }

  // A row's lanes ask L2 for its next 256 bytes.
  PYHIP_DEVICE void prefetch() const {
    const i32 ahead = min<i32>(OwnOperand::rank_in_row() * 64, blocks_left_ - 1);
    if (ahead >= 0) prefetch_line(next_ + ahead);
  }

  // Past the end of k the codes are zeros, which any finite scale keeps.
  PYHIP_DEVICE void request() {
    PYHIP_UNROLL
    for (i32 i = 0; i < batch_steps; ++i)
      requested_[i] = step_blocks * i < blocks_left_ ? load_global<u8>(next_ + step_blocks * i) : 0;
    skip(step_blocks * batch_steps);
  }

  PYHIP_DEVICE void next_batch() {
    batch_ = requested_[0] | requested_[1] << 8 | requested_[2] << 16 | requested_[3] << 24;
    request();
  }

  // In both halves of a word.
  PYHIP_DEVICE u32 next() {
    const f32 scale = mxfp4::scale_value(batch_ & 0xFF);
    batch_ >>= 8;
    return select_bytes(bit_cast<u32>(scale), 0, 0x3232);
  }

 private:
  const u8* next_;
  i32 blocks_left_;
  u32 requested_[batch_steps] = {};
  u32 batch_ = 0;
};

// As PackedLoop, for plain scales.
template <i32 width>
class BlockLoop {
 public:
  template <class RowOf>
  PYHIP_DEVICE BlockLoop(const Matrix<const u8>& scales, const RowOf& row_of)
      : upper_(scales, row_of(OwnOperand::row(0))), lower_(scales, row_of(OwnOperand::row(1))) {}

  PYHIP_DEVICE void prefetch(i32 block) {
    upper_.skip(block);
    lower_.skip(block);
    upper_.prefetch();
    lower_.prefetch();
  }

  PYHIP_DEVICE void start(i32 /*block*/) {
    upper_.request();
    lower_.request();
  }

  template <class Stage, i32 stages>
  PYHIP_DEVICE Accumulator<width> multiply(Pipeline<Stage, stages>& ring,
                                           typename Pipeline<Stage, stages>::Cursor& at,
                                           Steps steps, i32 warp) {
    static_assert(Stage::depth == step_blocks * mxfp4::block_values);
    const u32 start = Stage::start_of(warp_rows * warp + OwnOperand::row());
    Accumulator<width> sums{};
    auto previous = at;
    pin(sums);
    for (i32 first = steps.first; first < steps.end; first += ScaleStream::batch_steps) {
      upper_.next_batch();
      lower_.next_batch();
      const i32 end = min(steps.end, first + ScaleStream::batch_steps);
      PYHIP_NO_UNROLL
      for (i32 step = first; step < end; ++step, previous = at, at.advance()) {
        const Stage& stage = ring.wait_until_filled(at);
        const auto codes = stage.codes_at(start, OwnOperand::rank_in_row());
        const u32 scales[2] = {upper_.next(), lower_.next()};
        PYHIP_UNROLL
        for (i32 word = 0; word < 4; ++word) {
          add(sums, decode_pairs(codes[0][word], scales[0]),
              decode_pairs(codes[1][word], scales[1]), stage.activations, word);
          if (word == 1) ring.release(previous, step > steps.first);
        }
      }
    }
    OnWgmma::finish(sums);
    ring.release(previous, steps.end > steps.first);
    return sums;
  }

 private:
  // Two batches stay in flight while the next is decoded.
  template <class Tile>
  static PYHIP_DEVICE void add(Accumulator<width>& sums, const Chunk& upper, const Chunk& lower,
                               const Tile& activations, i32 word) {
    RegisterOperand slices[2] = {{upper[0], lower[0], upper[1], lower[1]},
                                 {upper[2], lower[2], upper[3], lower[3]}};
    pin(slices[0]);
    pin(slices[1]);
    OnWgmma::multiply<bf16, 2>(sums, slices, activations, word, true);
  }

  ScaleStream upper_;
  ScaleStream lower_;
};

}  // namespace pyhip_aot::device::hopper
