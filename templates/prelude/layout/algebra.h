// Simplifies, composes and inverts layouts. Each operation, here and in tiling.h, either keeps the
// law in its comment, or stops with layout_error().
#pragma once

#include "prelude/layout/layout.h"

namespace pyhip_aot::device {

// The same function, flat and in the fewest leaves.
PYHIP_HOST_DEVICE constexpr Layout coalesce(const Layout& layout) {
  Modes flat;
  for (i32 i = 0; i < layout.leaves(); ++i)
    flat.merge(layout.shape.items[i], layout.stride.items[i]);
  return flat.nested();
}

// The same offsets, without the leaves of stride 0 that repeat them.
PYHIP_HOST_DEVICE constexpr Layout filter(const Layout& layout) {
  Modes moving;
  for (i32 i = 0; i < layout.leaves(); ++i) {
    if (layout.stride.items[i] != 0) moving.merge(layout.shape.items[i], layout.stride.items[i]);
  }
  return moving.nested();
}

namespace layout_detail {

// Takes leaves of an inner layout through an outer one. Their results add up only if their
// coordinates in each outer leaf do so without a carry, which `reach_` watches.
class Composer {
 public:
  PYHIP_HOST_DEVICE constexpr explicit Composer(const Layout& outer) : outer_(coalesce(outer)) {}

  // Calls add(size, stride) for each leaf that this one becomes: none, if its size is 1.
  template <class Add>
  PYHIP_HOST_DEVICE constexpr void through(i32 size, i32 step, const Add& add) {
    for (i32 i = 0; size > 1; ++i) {
      const i32 room = outer_.shape.items[i];
      const bool is_last = i + 1 == outer_.leaves();
      if (!is_last && step >= room) {
        if (step % room != 0) layout_error("compose: an outer size does not divide a stride");
        step /= room;
        continue;
      }
      const bool fits = is_last || i64{size - 1} * step < room;
      if (!fits && room % step != 0)
        layout_error("compose: a stride does not divide an outer size");
      const i32 taken = fits ? size : room / step;
      if (size % taken != 0) layout_error("compose: a size ends partway through an outer size");
      reach_[i] += i64{taken - 1} * step;
      if (!is_last && reach_[i] >= room) layout_error("compose: the inner modes overlap");
      add(taken, checked_offset(i64{step} * outer_.stride.items[i]));
      size /= taken;
      step = 1;
    }
  }

 private:
  Layout outer_;
  i64 reach_[most_leaves] = {};
};

// The leaves that move the offset, by rising stride, each with its step in the layout's index.
struct SortedLeaves {
  struct Leaf {
    i32 size, stride, index_step;
  };
  i32 count = 0;
  Leaf leaves[most_leaves] = {};

  PYHIP_HOST_DEVICE constexpr explicit SortedLeaves(const Layout& layout) {
    const Tuple steps = column_major(layout.shape).stride;
    for (i32 i = 0; i < layout.leaves(); ++i) {
      const Leaf leaf{layout.shape.items[i], layout.stride.items[i], steps.items[i]};
      if (leaf.size == 1 || leaf.stride == 0) continue;
      i32 at = count++;
      for (; at > 0 && leaves[at - 1].stride > leaf.stride; --at) leaves[at] = leaves[at - 1];
      leaves[at] = leaf;
    }
  }
};

}  // namespace layout_detail

// result(i) = outer(inner(i)), nested as `inner` is, with a leaf split where it must be.
PYHIP_HOST_DEVICE constexpr Layout compose(const Layout& outer, const Layout& inner) {
  layout_detail::Composer composer(outer);
  Tuple shape, stride;
  for (i32 i = 0; i < inner.leaves(); ++i) {
    const i32 first = shape.count;
    const auto add = [&](i32 size, i32 step) {
      shape.push(size);
      stride.push(step);
    };
    composer.through(inner.shape.items[i], inner.stride.items[i], add);
    if (shape.count == first) add(1, 0);
    const i32 last = shape.count - 1, split = last > first ? 1 : 0;
    shape.opens[first] = stride.opens[first] = static_cast<u8>(inner.shape.opens[i] + split);
    shape.closes[last] = stride.closes[last] = static_cast<u8>(inner.shape.closes[i] + split);
  }
  return {shape, stride};
}

// layout(result(i)) = i, for as long as the layout's leaves cover 0, 1, 2... with no gap.
PYHIP_HOST_DEVICE constexpr Layout right_inverse(const Layout& layout) {
  const layout_detail::SortedLeaves sorted(layout);
  Modes inverse;
  i32 covered = 1;
  for (i32 i = 0; i < sorted.count; ++i) {
    if (sorted.leaves[i].stride != covered) continue;
    inverse.merge(sorted.leaves[i].size, sorted.leaves[i].index_step);
    covered *= sorted.leaves[i].size;
  }
  return inverse.nested();
}

// result(layout(i)) = i. Where a stride of 0 gives several indices one offset, it is their first.
PYHIP_HOST_DEVICE constexpr Layout left_inverse(const Layout& layout) {
  const layout_detail::SortedLeaves sorted(coalesce(layout));
  Modes inverse;
  layout_detail::SortedLeaves::Leaf below{1, 1, 0};
  for (i32 i = 0; i < sorted.count; below = sorted.leaves[i++]) {
    const i32 stride = sorted.leaves[i].stride;
    if (stride / below.stride < below.size) layout_error("left_inverse: the modes overlap");
    if (stride % below.stride != 0) layout_error("left_inverse: a stride does not divide the next");
    inverse.merge(stride / below.stride, below.index_step);
  }
  inverse.merge(below.size, below.index_step);
  return inverse.nested();
}

}  // namespace pyhip_aot::device
