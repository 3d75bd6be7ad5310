#include "runtime/select/row_tree.h"

#include <algorithm>
#include <utility>

namespace pyhip_aot::runtime {
namespace {

// Looking at this many rows is quicker than deciding which of them to skip.
constexpr uint32_t kLeafRows = 6;

}  // namespace

// `kQuads` is the tree's `varying_quads_` if that is 1, as it is for most tables, and otherwise 0.
template <uint32_t kQuads>
class RowTree::Search {
 public:
  // NOLINTNEXTLINE(*-member-init): only the key's own axes are used
  Search(const RowTree& tree, std::span<const int64_t> key, uint32_t most)
      : tree_(tree), key_(key), most_(most) {
    tree.place(key.data(), point_.data());
    for (uint32_t slot = 0; slot < key.size(); ++slot) {
      gaps_[slot] = slot < 4 * quads() ? 0 : std::abs(offset_from(0, slot));
      fixed_gap_ += gaps_[slot];
    }
  }

  const Neighbours& run(const format::Group& group) {
    if (fixed_gap_ <= reach_)
      visit(group.first_row(), group.first_row() + group.row_count(), fixed_gap_);
    return result_;
  }

 private:
  // No row of the range is nearer than `gap`, the sum of gaps_.
  void visit(uint32_t begin, uint32_t end, int32_t gap) {
    if (end - begin <= kLeafRows) {
      for (uint32_t row = begin; row < end; ++row) consider(row);
      return;
    }
    const uint32_t middle = begin + ((end - begin) / 2);
    const uint32_t slot = tree_.slot_of_axis_[tree_.rows_[middle].split_axis()];
    const int32_t offset = offset_from(middle, slot);
    const bool is_below = offset < 0;
    visit(is_below ? begin : middle + 1, is_below ? middle : end, gap);

    const int32_t far_gap = gap - gaps_[slot] + std::abs(offset);
    if (far_gap > reach_) return;
    consider(middle);
    const int32_t outer_gap = std::exchange(gaps_[slot], std::abs(offset));
    visit(is_below ? middle + 1 : begin, is_below ? end : middle, far_gap);
    gaps_[slot] = outer_gap;
  }

  uint32_t quads() const { return kQuads > 0 ? kQuads : tree_.varying_quads_; }

  int32_t offset_from(uint32_t row, uint32_t slot) const {
    return point_[slot / 4][slot % 4] - tree_.point_of(row)[slot / 4][slot % 4];
  }

  [[gnu::always_inline]] void consider(uint32_t row) {
    Quad sum = {};
    for (uint32_t i = 0; i < quads(); ++i) {
      const Quad difference = point_[i] - tree_.point_of(row)[i];
      sum += difference < 0 ? -difference : difference;
    }
    sum += __builtin_shufflevector(sum, sum, 2, 3, 0, 1);
    sum += __builtin_shufflevector(sum, sum, 1, 0, 3, 2);
    if (sum[0] + fixed_gap_ <= reach_) offer(row, sum[0] + fixed_gap_);
  }

  [[gnu::noinline]] void offer(uint32_t row, int32_t distance) {
    // Close sizes can share a coordinate.
    if (distance == 0 && !tree_.has_key(row, key_)) distance = 1;
    auto& [found, count] = result_;
    const uint32_t config = tree_.rows_[row].config();
    // The slot to give up: that of the same configuration, else a free one, else the furthest.
    uint32_t slot = 0;
    while (slot < count && found[slot].config != config) ++slot;
    if (slot == most_) --slot;
    if (slot < count && found[slot].distance <= distance) return;
    if (slot == count) ++count;
    for (; slot > 0 && found[slot - 1].distance > distance; --slot) found[slot] = found[slot - 1];
    found[slot] = {row, config, distance};
    if (count == most_) reach_ = found[count - 1].distance;
  }

  const RowTree& tree_;
  std::span<const int64_t> key_;
  uint32_t most_;
  int32_t reach_ = kNearEnough;
  int32_t fixed_gap_ = 0;  // along the axes past the varying quads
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
  const size_t row_count = index.rows()->size();
  const auto varies = [&](uint32_t axis) {
    for (size_t row = 1; row < row_count; ++row) {
      if (keys_[(row * axes) + axis] != keys_[axis]) return true;
    }
    return false;
  };
  uint32_t first_free = 0;
  uint32_t last_free = axes;
  for (uint32_t axis = 0; axis < axes; ++axis) {
    if (axis + 1 < axes) {
      const format::Field& dim = *index.signature()->fields()->Get(axis);
      minor_axes_ |= uint64_t{dim.is_minor()} << axis;
      unkeyed_axes_ |= uint64_t{dim.is_unkeyed()} << axis;
    }
    slot_of_axis_[axis] = is_keyed(axis) && varies(axis) ? first_free++ : --last_free;
  }
  varying_quads_ = std::max((first_free + 3) / 4, 1U);
  for (size_t row = 0; row < row_count; ++row) place(keys_ + (row * axes), &points_[row * quads_]);
}

void RowTree::place(const int64_t* key, Quad* point) const {
  point[quads_ - 1] = Quad{};
  for (uint32_t axis = 0; axis < axes_; ++axis) {
    const uint32_t slot = slot_of_axis_[axis];
    const bool is_cus = axis + 1 == axes_;
    const bool is_minor = !is_cus && (minor_axes_ >> axis & 1) != 0;
    const int64_t size = is_keyed(axis) ? key[axis] : 0;
    point[slot / 4][slot % 4] =
        is_cus || is_minor ? coordinate(size, is_cus) >> int{is_minor} : stepped_coordinate(size);
  }
}

bool RowTree::has_key(uint32_t row, std::span<const int64_t> key) const {
  for (uint32_t axis = 0; axis < axes_; ++axis) {
    if (key[axis] != keys_[(size_t{row} * axes_) + axis] && is_keyed(axis)) return false;
  }
  return true;
}

Neighbours RowTree::nearest(const format::Group& group, std::span<const int64_t> key,
                            uint32_t most) const {
  if (group.row_count() == 0) return {};
  return varying_quads_ == 1 ? Search<1>(*this, key, most).run(group)
                             : Search<0>(*this, key, most).run(group);
}

}  // namespace pyhip_aot::runtime
