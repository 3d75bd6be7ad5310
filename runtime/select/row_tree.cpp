#include "runtime/select/row_tree.h"

namespace pyhip_aot::runtime {

Neighbours::Neighbours(const format::Index& index, const format::Group& group,
                       std::span<const int64_t> key)
    : rows_(reinterpret_cast<const format::Row*>(index.rows()->Data())),
      keys_(index.row_keys()->data()),
      key_(key) {
  search(group.first_row(), group.first_row() + group.row_count());
}

void Neighbours::search(uint32_t begin, uint32_t end) {
  const size_t cus_axis = key_.size() - 1;
  while (begin < end) {
    const uint32_t middle = begin + ((end - begin) / 2);
    const int64_t* row_key = keys_ + (middle * key_.size());
    int64_t distance = 0;
    for (size_t axis = 0; axis < key_.size(); ++axis) {
      distance += axis_distance(key_[axis], row_key[axis], axis == cus_axis);
    }
    if (distance <= reach_) offer({middle, rows_[middle].config(), distance});

    const size_t axis = rows_[middle].split_axis();
    if (key_[axis] < row_key[axis]) {
      search(begin, middle);
      begin = middle + 1;
    } else {
      search(middle + 1, end);
      end = middle;
    }
    if (axis_distance(key_[axis], row_key[axis], axis == cus_axis) > reach_) return;
  }
}

void Neighbours::offer(const Neighbour& neighbour) {
  // The slot to give up: that of the same configuration, else a free one, else the furthest.
  uint32_t slot = 0;
  while (slot < count_ && found_[slot].config != neighbour.config) ++slot;
  if (slot == kCapacity) --slot;
  if (slot < count_ && found_[slot].distance <= neighbour.distance) return;
  if (slot == count_) ++count_;
  for (; slot > 0 && found_[slot - 1].distance > neighbour.distance; --slot) {
    found_[slot] = found_[slot - 1];
  }
  found_[slot] = neighbour;
  if (count_ == kCapacity) reach_ = found_.back().distance;
}

}  // namespace pyhip_aot::runtime
