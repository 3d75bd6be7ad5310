#include "tools/package/row_order.h"

#include <algorithm>
#include <span>

#include "runtime/select/row_tree.h"

namespace pyhip_aot::tools {
namespace {

size_t widest_axis(std::span<const IndexRow> rows) {
  const size_t axes = rows[0].point.size();
  size_t widest = 0;
  int64_t widest_spread = -1;
  for (size_t axis = 0; axis < axes; ++axis) {
    const auto [low, high] =
        std::ranges::minmax_element(rows, {}, [&](auto& r) { return r.point[axis]; });
    const int64_t spread = runtime::coordinate(high->point[axis], axis + 1 == axes) -
                           runtime::coordinate(low->point[axis], axis + 1 == axes);
    if (spread > widest_spread) std::tie(widest, widest_spread) = std::pair(axis, spread);
  }
  return widest;
}

void append_tree(std::span<IndexRow> rows, const Positions& config_at, format::IndexT& index) {
  if (rows.empty()) return;
  const size_t axis = widest_axis(rows);
  const size_t middle = rows.size() / 2;
  std::ranges::nth_element(
      rows, rows.begin() + static_cast<ptrdiff_t>(middle), [&](auto& a, auto& b) {
        return std::tie(a.point[axis], a.point) < std::tie(b.point[axis], b.point);
      });
  append_tree(rows.first(middle), config_at, index);
  const IndexRow& row = rows[middle];
  index.rows.emplace_back(config_at.at(row.config), row.source, axis);
  index.row_keys.insert(index.row_keys.end(), row.point.begin(), row.point.end());
  append_tree(rows.subspan(middle + 1), config_at, index);
}

}  // namespace

void append_rows(std::vector<IndexRow> rows, const Positions& config_at, format::IndexT& index) {
  append_tree(rows, config_at, index);
}

}  // namespace pyhip_aot::tools
