// FP8 wgmma cannot transpose an operand, so this copies v to [batch, head, channel, key] first.
// Each 16 keys are put in the order in which an accumulator's weights become an operand.
#pragma once

#include "common/attention/job.h"
#include "prelude/share.h"

namespace pyhip_aot::device::attention {

inline constexpr i32 transposed_run = 16;

// A thread takes four channels of 16 keys. The grid's axes are keys, heads and the batch.
template <class Config>
struct Transpose {
  using Shared = NoShared;
  static constexpr i32 block_runs = 8, round_channels = Config::threads / block_runs * 4;

  static PYHIP_DEVICE void run(const typename Config::Arguments& p, Shared& /*shared*/) {
    using Own = Share<in_reading_order(Config::threads / block_runs, block_runs)>;
    const i32 first = (block_x() * block_runs + Own::column()) * transposed_run;
    if (first >= p.padded_keys) return;
    // A key that no query sees may hold NaN, and would be multiplied by 0.
    Job<1> sequence{.queries = {0, p.q_rows}, .keys = {0, p.k_rows}, .sequence = block_z()};
    sequence.show_from_key_start(p);
    const KeyRange seen = sequence.whole_range(p);

    const e4m3fn* head = p.v + block_z() * p.v_batch_stride + block_y() * p.v_head_stride;
    const i64 first_row = (i64{block_z()} * p.kv_heads + block_y()) * p.dv;
    for (i32 channel = 4 * Own::row(); channel < p.dv; channel += round_channels) {
      Chunk channels[4] = {};
      PYHIP_UNROLL
      for (i32 word = 0; word < 4; ++word) {
        u32 keys[4];
        PYHIP_UNROLL
        for (i32 i = 0; i < 4; ++i) {
          const i32 key = first + 2 * word + i % 2 + i / 2 * 8;
          keys[i] = load_if<u32>(seen.holds(key), head + key * p.v_row_stride + channel, 0);
        }
        PYHIP_UNROLL
        for (i32 c = 0; c < 4; ++c) {
          const u32 pick = c * 0x0101 + 0x0400;
          channels[c][word] = permute_bytes(permute_bytes(keys[0], keys[1], pick),
                                            permute_bytes(keys[2], keys[3], pick), 0x05040100);
        }
      }
      PYHIP_UNROLL
      for (i32 c = 0; c < 4; ++c)
        store_global(p.transposed + (first_row + channel + c) * p.padded_keys + first, channels[c]);
    }
  }
};

}  // namespace pyhip_aot::device::attention
