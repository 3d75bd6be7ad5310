// Cuts a layout into tiles, and builds one from copies of a tile. This includes the whole algebra.
#pragma once

#include "prelude/layout/algebra.h"

namespace pyhip_aot::device {

// Where copies of the layout start, in rising order, so that they cover the offsets from 0 to at
// least `total` with no gap or overlap.
PYHIP_HOST_DEVICE constexpr Layout complement(const Layout& layout, i32 total) {
  if (total < 1) layout_error("complement: the total is less than 1");
  const layout_detail::SortedLeaves sorted(layout);
  Modes gaps;
  i32 covered = 1;
  for (i32 i = 0; i < sorted.count; ++i) {
    const auto leaf = sorted.leaves[i];
    if (leaf.stride < covered) layout_error("complement: the modes overlap");
    if (leaf.stride % covered != 0) layout_error("complement: no copy fits the gap between modes");
    gaps.merge(leaf.stride / covered, covered);
    covered = checked_offset(i64{leaf.size} * leaf.stride);
  }
  gaps.merge(cdiv(total, covered), covered);
  return gaps.nested();
}

// (index in a tile, tile), where `tile` picks the indices of the first. A ragged last tile is
// whole.
PYHIP_HOST_DEVICE constexpr Layout logical_divide(const Layout& layout, const Layout& tile) {
  return compose(layout, nest(tile, complement(tile, layout.size())));
}

// (index in a copy, copy), where `copies` says in which order the copies of `tile` lie.
PYHIP_HOST_DEVICE constexpr Layout logical_product(const Layout& tile, const Layout& copies) {
  const i32 total = checked_offset(i64{tile.size()} * copies.cosize());
  return nest(tile, compose(complement(tile, total), copies));
}

// A layout for each of another's first modes, for an operation that takes those one at a time.
struct ByMode {
  static constexpr i32 most_modes = 4;
  i32 count = 0;
  Layout modes[most_modes];

  PYHIP_HOST_DEVICE constexpr void add(const Layout& mode) {
    if (count == most_modes) layout_error("by_mode takes at most 4 modes");
    modes[count++] = mode;
  }
  PYHIP_HOST_DEVICE constexpr void add(i32 size) { add(Layout(size, 1)); }

  template <class Operation>
  PYHIP_HOST_DEVICE constexpr Layout apply(const Layout& layout, const Operation& operation) const {
    if (count > layout.rank()) layout_error("by_mode has more modes than the layout");
    Modes results;
    for (i32 i = 0; i < layout.rank(); ++i)
      results.add(i < count ? operation(layout.mode(i), modes[i]) : layout.mode(i));
    return results.nested();
  }

  // From ((a0, b0), (a1, b1), rest...) to ((a0, a1), (b0, b1, rest...)), for a result of apply().
  PYHIP_HOST_DEVICE constexpr Layout unzip(const Layout& pairs, i32 rank) const {
    if (rank == 1) return pairs;
    Modes firsts, seconds;
    for (i32 i = 0; i < rank; ++i) {
      const Layout pair = pairs.mode(i);
      if (i < count) firsts.add(pair.mode(0));
      seconds.add(i < count ? pair.mode(1) : pair);
    }
    return nest(firsts.nested(), seconds.nested());
  }
};

// Takes layouts, or sizes.
template <class... Parts>
PYHIP_HOST_DEVICE constexpr ByMode by_mode(const Parts&... parts) {
  ByMode all;
  (all.add(parts), ...);
  return all;
}

PYHIP_HOST_DEVICE constexpr Layout compose(const Layout& outer, const ByMode& inner) {
  return inner.apply(outer, [](const Layout& a, const Layout& b) { return compose(a, b); });
}

PYHIP_HOST_DEVICE constexpr Layout logical_divide(const Layout& layout, const ByMode& tile) {
  return tile.apply(layout, [](const Layout& a, const Layout& b) { return logical_divide(a, b); });
}

PYHIP_HOST_DEVICE constexpr Layout logical_product(const Layout& tile, const ByMode& copies) {
  return copies.apply(tile, [](const Layout& a, const Layout& b) { return logical_product(a, b); });
}

// (coordinate in a tile, coordinate of the tile).
PYHIP_HOST_DEVICE constexpr Layout zipped_divide(const Layout& layout, const ByMode& tile) {
  return tile.unzip(logical_divide(layout, tile), layout.rank());
}

PYHIP_HOST_DEVICE constexpr Layout zipped_product(const Layout& tile, const ByMode& copies) {
  return copies.unzip(logical_product(tile, copies), tile.rank());
}

namespace layout_detail {

PYHIP_HOST_DEVICE constexpr Layout product_in_each_mode(const Layout& tile, const Layout& copies,
                                                        bool interleaves) {
  if (tile.rank() != copies.rank()) layout_error("product: the layouts differ in rank");
  const Layout starts = logical_product(tile, copies).mode(1);
  Modes modes;
  for (i32 i = 0; i < tile.rank(); ++i) {
    const Layout across = tile.rank() == 1 ? starts : starts.mode(i);
    modes.add(interleaves ? nest(across, tile.mode(i)) : nest(tile.mode(i), across));
  }
  return modes.nested();
}

}  // namespace layout_detail

// A larger layout of the same rank, in which the copies of `tile` lie side by side...
PYHIP_HOST_DEVICE constexpr Layout blocked_product(const Layout& tile, const Layout& copies) {
  return layout_detail::product_in_each_mode(tile, copies, false);
}

// ...or are interleaved, element by element.
PYHIP_HOST_DEVICE constexpr Layout raked_product(const Layout& tile, const Layout& copies) {
  return layout_detail::product_in_each_mode(tile, copies, true);
}

}  // namespace pyhip_aot::device
