// A warp's rows of results, from an Accumulator to memory.
#pragma once

#include "attention/warp_softmax.h"

namespace pyhip_aot::device::attention {

// `first_row` is the lane's, and the sums are those of the channels from `first_channel`.
template <class T, i32 width>
PYHIP_DEVICE void store_rows(const Results<T>& results, const QueryRows& rows, u32 first_row,
                             RowTotals totals, const hopper::Accumulator<width>& sums,
                             i32 first_channel) {
  using Own = typename hopper::Accumulator<width>::Own;
  // 32 channels, after the trades that give each lane a whole chunk of a row.
  using Traded = Share<hopper::sums_fragment(32).traded(1, 4).traded(2, 8)>;
  PYHIP_UNROLL
  for (i32 r = 0; r < Own::rows; ++r) {
    const u32 row = first_row + Own::down(r);
    const Query query = rows[row];
    const i32 room = row < rows.count() ? results.channels - first_channel : 0;
    const u32 kept = totals[r].sum == 0 ? 0 : ~0U;
    const f32 factor = results.finish(query, totals[r]);

    if (results.partial.o != nullptr) {
      f32* const first = results.partial.o + row * results.channels + first_channel;
      const auto bits = [&](i32 c) { return bit_cast<u32>(sums.at(r, c) * factor) & kept; };
      PYHIP_UNROLL
      for (i32 c = 0; c < Own::columns; c += 2) {
        if (Own::right(c) < room)
          store_global(first + Own::column(c), Vector<u32, 2>{{bits(c), bits(c + 1)}});
      }
    } else {
      T* const first = results.o.at(query) + first_channel + Traded::column();
      PYHIP_UNROLL
      for (i32 channel = 0; channel < width; channel += 4 * chunk_values<T>) {
        Chunk pairs{};
        PYHIP_UNROLL
        for (i32 i = 0; i < 4; ++i) {
          const i32 c = min(channel / Own::row_threads + 2 * i, Own::columns - 2);
          pairs[i] = pack_pair<T>(sums.at(r, c) * factor, sums.at(r, c + 1) * factor) & kept;
        }
        trade<1>(pairs[0], pairs[1]);
        trade<1>(pairs[2], pairs[3]);
        trade<2>(pairs[0], pairs[2]);
        trade<2>(pairs[1], pairs[3]);
        if (channel + Traded::column() < room) store_global(first + channel, pairs);
      }
    }
    if (room > 0 && first_channel == 0 && Own::rank_in_row() == 0)
      results.store_log(query, row, totals[r]);
  }
}

}  // namespace pyhip_aot::device::attention
