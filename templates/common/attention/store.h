// The end of a block of flash attention: its sums, divided by their weights, go to memory.
#pragma once

#include "common/attention/online_softmax.h"

namespace pyhip_aot::device::attention {

template <class Out, i32 count>
PYHIP_DEVICE void store_stretch(Out* first, const Vector<f32, count>& values, i32 room,
                                bool is_aligned) {
  PYHIP_UNROLL
  for (i32 i = 0; i < count; i += chunk_values<Out>) {
    if (i < room) store_chunk(first + i, to_chunk<Out>(&values[i]), is_aligned);
  }
}

template <class Config, class Value, class Softmax>
PYHIP_DEVICE void store_rows(const Softmax& softmax, const ValueSums<Config, Value>& sums,
                             const QueryRows& rows,
                             const Results<Element<Config::dtype>>& results) {
  using Layout = WaveLayout<Config>;
  Layout::for_each_run([&](i32 atom, i32 run) {
    Exponentials total = softmax.total(Layout::lane_row(atom, run));
    const u32 row = Layout::block_row(atom, run);
    if (row >= rows.count()) return;
    const Query query = rows[row];
    const bool saw_nothing = total.sum == 0;
    const f32 factor = results.finish(query, total);

    sums.for_each_stretch(atom, run, [&](u32 channel, auto stretch) {
      PYHIP_UNROLL
      for (f32& value : stretch.items) value = saw_nothing ? 0.0F : value * factor;
      const i32 room = Config::pads != 0 ? results.channels - channel : stretch.size;
      if (results.partial.o != nullptr) {
        store_stretch(results.partial.o + row * results.channels + channel, stretch, room, true);
      } else {
        store_stretch(results.o.at(query) + channel, stretch, room, results.is_aligned);
      }
      if (channel == 0) results.store_log(query, row, total);
    });
  });
}

}  // namespace pyhip_aot::device::attention
