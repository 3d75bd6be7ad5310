#include "runtime/select/row_tree.h"

#include <algorithm>
#include <utility>

#include "pyhip_aot/pyhip_aot.h"

namespace pyhip_aot::runtime {
namespace {

constexpr uint32_t kMaxAxes = PYHIP_AOT_MAX_FIELDS + 4;
// Looking at this many rows is quicker than deciding which of them to skip.
constexpr uint32_t kLeafRows = 6;

}  // namespace

// `kQuads` is that of the tree if it is 1, as for any op of up to three dimensions, and otherwise
// 0.
template <uint32_t kQuads>
class RowTree::Search {
 public:
  // NOLINTNEXTLINE(*-member-init): only the key's own axes are used
  Search(const RowTree& tree, std::span<const int64_t> key) : tree_(tree), key_(key) {
    tree.place(key.data(), point_.data());
    std::fill_n(gaps_.begin(), key.size(), 0);
  }

  const Neighbours& result() const { return result_; }

  // No row of the range is nearer than `gap`, the sum of gaps_.
  void visit(uint32_t begin, uint32_t end, int32_t gap) {
    if (end - begin <= kLeafRows) {
      for (uint32_t row = begin; row < end; ++row) consider(row);
      return;
    }
    const uint32_t middle = begin + ((end - begin) / 2);
    const uint32_t axis = tree_.rows_[middle].split_axis();
    const int32_t offset = point_[axis / 4][axis % 4] -
                           tree_.points_[(size_t{middle} * quads()) + (axis / 4)][axis % 4];
    const bool is_below = offset < 0;
    visit(is_below ? begin : middle + 1, is_below ? middle : end, gap);

    const int32_t far_gap = gap - gaps_[axis] + std::abs(offset);
    if (far_gap > reach_) return;
    consider(middle);
    const int32_t outer_gap = std::exchange(gaps_[axis], std::abs(offset));
    visit(is_below ? middle + 1 : begin, is_below ? end : middle, far_gap);
    gaps_[axis] = outer_gap;
  }

 private:
  uint32_t quads() const { return kQuads > 0 ? kQuads : tree_.quads_; }

  [[gnu::always_inline]] void consider(uint32_t row) {
    Quad sum = {};
    for (uint32_t i = 0; i < quads(); ++i) {
      const Quad difference = point_[i] - tree_.points_[(size_t{row} * quads()) + i];
      sum += difference < 0 ? -difference : difference;
    }
    sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1);
    sum += __builtin_shufflevector(sum, sum, 1, 0, 3, 2);
    if (sum[0] <= reach_) offer(row, sum[0]);
  }

  [[gnu::noinline]] void offer(uint32_t row, int32_t distance) {
    // Close sizes can share a coordinate.
    if (distance == 0 && !std::equal(key_.begin(), key_.end(), tree_.keys_ + (row * key_.size())))
      distance = 1;
    auto& [found, count] = result_;
    const uint32_t config = tree_.rows_[row].config();
    // The slot to give up: that of the same configuration, else a free one, else the furthest.
    uint32_t slot = 0;
    while (slot < count && found[slot].config != config) ++slot;
    if (slot == Neighbours::kCapacity) --slot;
    if (slot < count && found[slot].distance <= distance) return;
    if (slot == count) ++count;
    for (; slot > 0 && found[slot - 1].distance > distance; --slot) found[slot] = found[slot - 1];
    found[slot] = {row, config, distance};
    if (count == Neighbours::kCapacity) reach_ = found.back().distance;
  }

  const RowTree& tree_;
  std::span<const int64_t> key_;
  int32_t reach_ = kNearEnough;
  Neighbours result_;
  std::array<Quad, kMaxAxes / 4> point_;
  std::array<int32_t, kMaxAxes> gaps_;
};

RowTree::RowTree(const format::Index& index, uint32_t axes)
    : rows_(reinterpret_cast<const format::Row*>(index.rows()->Data())),
      keys_(index.row_keys()->data()),
      axes_(axes),
      quads_((axes + 3) / 4),
      points_(size_t{index.rows()->size()} * quads_) {
  for (uint32_t axis = 0; axis + 1 < axes; ++axis) {
    minor_axes_ |= uint64_t{index.signature()->fields()->Get(axis)->is_minor()} << axis;
  }
  for (size_t row = 0; row < index.rows()->size(); ++row)
    place(keys_ + (row * axes), &points_[row * quads_]);
}

void RowTree::place(const int64_t* key, Quad* point) const {
  for (uint32_t first = 0; first < axes_; first += 4) {
    const auto at = [&](uint32_t axis) {
      return axis < axes_ ? coordinate(key[axis], axis + 1 == axes_) >> (minor_axes_ >> axis & 1)
                          : 0;
    };
    point[first / 4] = Quad{at(first), at(first + 1), at(first + 2), at(first + 3)};
  }
}

Neighbours RowTree::nearest(const format::Group& group, std::span<const int64_t> key) const {
  const auto run = [&](auto&& search) {
    search.visit(group.first_row(), group.first_row() + group.row_count(), 0);
    return search.result();
  };
  return quads_ == 1 ? run(Search<1>(*this, key)) : run(Search<0>(*this, key));
}

}  // namespace pyhip_aot::runtime
