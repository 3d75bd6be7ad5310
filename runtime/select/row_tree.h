// Finds the table rows nearest to a problem. A row's key is its dimensions and its CU count, and
// the distance between keys is the sum of their axes' distances on a logarithmic scale.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "format_generated.h"
#include "pyhip_aot/pyhip_aot.h"

namespace pyhip_aot::runtime {

inline constexpr int32_t kDoubling = 1 << 16;
// A row further than this from a problem, over all its dimensions, is no guide to it.
inline constexpr int32_t kNearEnough = 4 * kDoubling;

// log2(value + 1) in units of kDoubling, joined by straight lines between the powers of two. The CU
// count ranks rows, but must not outweigh the shape.
inline int32_t coordinate(int64_t value, bool is_cus) {
  return (std::bit_cast<int32_t>(static_cast<float>(value) + 1.0F) & INT32_MAX) >>
         (is_cus ? 10 : 7);
}

// For a dimension that is not minor. Tiles are powers of two, so a size is like those that round up
// to the same one: 65 is nearer to 128 than to 64. Three quarters of each doubling lie in that
// step.
inline int32_t stepped_coordinate(int64_t value) {
  const int power = value > 0 ? 65 - std::countl_zero(static_cast<uint64_t>(value) - 1) : 0;
  return ((3 * kDoubling * power) + coordinate(value, /*is_cus=*/false)) / 4;
}

struct Neighbour {
  uint32_t row;
  uint32_t config;
  int32_t distance;  // 0 only for the very key
};

// The nearest rows that name different configurations, nearest first.
struct Neighbours {  // NOLINT(*-member-init): rows is filled as far as count
  // How many a selection weighs at first, and how many if its favourite is slow or does not fit.
  static constexpr uint32_t kFew = 4;
  static constexpr uint32_t kMany = 24;

  std::array<Neighbour, kMany> rows;
  uint32_t count = 0;

  std::span<const Neighbour> found() const { return std::span(rows).first(count); }
};

class RowTree {
 public:
  // `index` must outlive the tree.
  RowTree(const format::Index& index, uint32_t axes);

  Neighbours nearest(const format::Group& group, std::span<const int64_t> key, uint32_t most) const;

 private:
  template <uint32_t kQuads>
  class Search;
  using Quad = int32_t __attribute__((vector_size(16)));

  static constexpr uint32_t kMaxAxes = PYHIP_AOT_MAX_FIELDS + 4;

  void place(const int64_t* key, Quad* point) const;
  bool is_keyed(uint32_t axis) const {
    return axis + 1 == axes_ || (unkeyed_axes_ >> axis & 1) == 0;
  }
  bool has_key(uint32_t row, std::span<const int64_t> key) const;
  const Quad* point_of(uint32_t row) const { return &points_[size_t{row} * quads_]; }

  const format::Row* rows_;
  const int64_t* keys_;
  uint32_t axes_;
  uint32_t quads_;  // to a point
  // The axes along which the rows differ take a point's first slots, and only those are searched.
  std::array<uint8_t, kMaxAxes> slot_of_axis_ = {};
  uint32_t varying_quads_ = 0;
  uint64_t minor_axes_ = 0;  // a bit each
  uint64_t unkeyed_axes_ = 0;
  std::vector<Quad> points_;
};

}  // namespace pyhip_aot::runtime
