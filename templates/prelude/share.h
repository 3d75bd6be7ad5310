// A thread's share of a fragment, by coordinate. Kernels ask this where their values lie, and do no
// arithmetic on lane numbers.
#pragma once

#include "prelude/lanes.h"
#include "prelude/layout/fragment.h"

namespace pyhip_aot::device {

// Numbers the offsets that a layout reaches 0, 1, 2..., in the order of its leaves.
PYHIP_HOST_DEVICE constexpr Layout numbered(Layout layout) {
  i32 below = 1;
  for (i32 i = 0; i < layout.leaves(); ++i) {
    if (layout.stride.items[i] == 0) continue;
    layout.stride.items[i] = below;
    below *= layout.shape.items[i];
  }
  return layout;
}

// Where any thread's value lies in the tile.
template <Fragment fragment, ThreadValueParts down = fragment.row_parts(),
          ThreadValueParts right = fragment.column_parts()>
PYHIP_DEVICE constexpr Place place_in(u32 thread, u32 value) {
  return {offset_at<down.of_thread>(thread) + offset_at<down.of_value>(value),
          offset_at<right.of_thread>(thread) + offset_at<right.of_value>(value)};
}

// A thread's values form a small matrix of its own, `rows` by `columns`. Below, r and c are
// coordinates in that, and `value` is an index among its registers.
template <Fragment fragment>
class Share {
  static constexpr ThreadValueParts down_ = fragment.row_parts(), right_ = fragment.column_parts();

 public:
  static constexpr i32 values = fragment.values();
  static constexpr i32 rows = filter(down_.of_value).size();
  static constexpr i32 columns = filter(right_.of_value).size();
  static_assert(rows * columns == values, "each leaf of the values must move a row or a column");

  static PYHIP_DEVICE constexpr i32 row_of(i32 value) {
    return offset_at<numbered(down_.of_value)>(value);
  }
  static PYHIP_DEVICE constexpr i32 column_of(i32 value) {
    return offset_at<numbered(right_.of_value)>(value);
  }
  static PYHIP_DEVICE constexpr i32 value_at(i32 r, i32 c) {
    return offset_at<right_inverse(numbered(down_.of_value))>(r) +
           offset_at<right_inverse(numbered(right_.of_value))>(c);
  }

  // In the tile, counted from the thread's first row or column. These are the same in every thread.
  static PYHIP_DEVICE constexpr i32 down(i32 r) { return offset_at<filter(down_.of_value)>(r); }
  static PYHIP_DEVICE constexpr i32 right(i32 c) { return offset_at<filter(right_.of_value)>(c); }

  // In the tile, for the calling thread.
  static PYHIP_DEVICE i32 row(i32 r = 0) { return of_thread<down_.of_thread>() + down(r); }
  static PYHIP_DEVICE i32 column(i32 c = 0) { return of_thread<right_.of_thread>() + right(c); }

  // How many threads share a row, and which of them is calling.
  static constexpr i32 row_threads = filter(right_.of_thread).size();
  static PYHIP_DEVICE i32 rank_in_row() { return of_thread<numbered(right_.of_thread)>(); }

  // `value` joined over those threads. The whole wave takes part.
  template <class T, class Join>
  static PYHIP_DEVICE T across_row(T value, const Join& join) {
    constexpr Layout lanes = right_inverse(numbered(right_.of_thread));
    constexpr i32 first_bit = lanes.stride.items[0];
    static_assert(lanes.leaves() == 1 && first_bit * row_threads <= wave_size,
                  "a row's threads must be lanes of one wave that differ in neighbouring bits");
    return across_lanes<first_bit, first_bit * row_threads>(value, join);
  }

 private:
  // A fragment is one wave's, or the whole block's.
  static constexpr bool is_of_wave_ = fragment.threads() == wave_size;

  template <Layout layout>
  static PYHIP_DEVICE i32 of_thread() {
    if constexpr (is_of_wave_) {
      return offset_at<layout>(lane_id());
    } else {
      return static_cast<i32>(offset_at<layout>(static_cast<u32>(thread_id())));
    }
  }
};

}  // namespace pyhip_aot::device
