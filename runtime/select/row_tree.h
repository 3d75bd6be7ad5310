// Finds the table rows nearest to a problem. A row's key is its dimensions and its CU count, and
// the distance between keys is the sum of their axes' distances on a logarithmic scale.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "format_generated.h"

namespace pyhip_aot::runtime {

inline constexpr int64_t kDoubling = int64_t{1} << 23;
// A row further than this from a problem, over all its dimensions, is no guide to it.
inline constexpr int64_t kNearEnough = 3 * kDoubling;

// log2(value + 1) in units of kDoubling, joined by straight lines between the powers of two.
inline int64_t log_scale(int64_t value) {
  return std::bit_cast<int32_t>(static_cast<float>(value) + 1.0F);
}

// The last axis is the CU count. It ranks rows, but must not outweigh the shape.
inline int64_t axis_distance(int64_t a, int64_t b, bool is_cus) {
  const int64_t distance = std::abs(log_scale(a) - log_scale(b));
  return (is_cus ? distance / 8 : distance) + int64_t{a != b};
}

struct Neighbour {
  uint32_t row;
  uint32_t config;
  int64_t distance;
};

// The nearest rows that name different configurations, nearest first.
class Neighbours {
 public:
  static constexpr uint32_t kCapacity = 6;

  Neighbours(const format::Index& index, const format::Group& group, std::span<const int64_t> key);

  std::span<const Neighbour> found() const { return std::span(found_).first(count_); }

 private:
  void search(uint32_t begin, uint32_t end);
  void offer(const Neighbour& neighbour);

  const format::Row* rows_;
  const int64_t* keys_;
  std::span<const int64_t> key_;
  int64_t reach_ = kNearEnough;
  uint32_t count_ = 0;
  std::array<Neighbour, kCapacity> found_ = {};
};

}  // namespace pyhip_aot::runtime
