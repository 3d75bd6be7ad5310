// A fragment says how the elements of a tile are dealt to the registers of some threads.
#pragma once

#include "prelude/layout/algebra.h"

namespace pyhip_aot::device {

// An offset, as the part that a thread's number gives plus the part that a value's gives.
struct ThreadValueParts {
  Layout of_thread;
  Layout of_value;
};

// `layout` is a thread-value layout: it maps (thread, value) to row + rows * column.
struct Fragment {
  i32 rows;
  i32 columns;
  Layout layout;

  PYHIP_HOST_DEVICE constexpr Fragment(i32 height, i32 width, const Layout& thread_value)
      : rows(height), columns(width), layout(thread_value) {
    if (layout.rank() != 2) layout_error("a fragment's layout needs two modes: (thread, value)");
    if (layout.cosize() > i64{rows} * columns) layout_error("a fragment reaches outside its tile");
  }

  PYHIP_HOST_DEVICE constexpr i32 threads() const { return layout.mode(0).size(); }
  PYHIP_HOST_DEVICE constexpr i32 values() const { return layout.mode(1).size(); }

  // From (thread, value) to the offset in a tile that is stored as `tile`, a layout of (row,
  // column).
  PYHIP_HOST_DEVICE constexpr Layout in(const Layout& tile) const {
    const ThreadValueParts parts = parts_in(tile);
    return nest(parts.of_thread, parts.of_value);
  }

  // The same as two layouts. It composes and coalesces in one pass, as every kernel compiles this.
  PYHIP_HOST_DEVICE constexpr ThreadValueParts parts_in(const Layout& tile) const {
    layout_detail::Composer composer(tile);
    const i32 thread_leaves = layout.shape.end_of_part(0, 1);
    Modes parts[2];
    for (i32 i = 0; i < layout.shape.count; ++i) {
      Modes& part = parts[i < thread_leaves ? 0 : 1];
      composer.through(layout.shape.items[i], layout.stride.items[i],
                       [&](i32 size, i32 stride) { part.merge(size, stride); });
    }
    return {parts[0].nested(), parts[1].nested()};
  }

  PYHIP_HOST_DEVICE constexpr ThreadValueParts row_parts() const {
    return parts_in({{rows, columns}, {1, 0}});
  }
  PYHIP_HOST_DEVICE constexpr ThreadValueParts column_parts() const {
    return parts_in({{rows, columns}, {0, 1}});
  }

  // The same registers, seen as the transposed tile.
  PYHIP_HOST_DEVICE constexpr Fragment transposed() const {
    return {columns, rows, in({{rows, columns}, {columns, 1}})};
  }

  // For `count` such tiles side by side. A thread's values of the first come first.
  PYHIP_HOST_DEVICE constexpr Fragment repeated(i32 count) const {
    const Layout all = nest(layout.mode(1), Layout(count, rows * columns));
    return {rows, columns * count, nest(layout.mode(0), coalesce(all))};
  }

  // After one bit of the thread's number has changed places with one of the value's, as trade() in
  // prelude/lanes.h brings about. The bits are given as powers of two.
  PYHIP_HOST_DEVICE constexpr Fragment traded(i32 thread_bit, i32 value_bit) const {
    if (threads() % (2 << log2_of(thread_bit)) != 0) layout_error("traded: no such thread bit");
    if (values() % (2 << log2_of(value_bit)) != 0) layout_error("traded: no such value bit");
    const i32 value_step = value_bit * threads();
    const Layout before(
        {{thread_bit, 2, threads() / thread_bit / 2}, {value_bit, 2, values() / value_bit / 2}},
        {{1, value_step, 2 * thread_bit}, {threads(), thread_bit, 2 * value_step}});
    return {rows, columns, Fragment(threads(), values(), before).in(layout)};
  }
};

// Threads take a tile in reading order, `values` neighbours in a row each.
PYHIP_HOST_DEVICE constexpr Fragment in_reading_order(i32 rows, i32 columns, i32 values = 1) {
  if (columns % values != 0) layout_error("in_reading_order: the values do not divide a row");
  return {rows, columns, {{{columns / values, rows}, values}, {{rows * values, 1}, rows}}};
}

}  // namespace pyhip_aot::device
