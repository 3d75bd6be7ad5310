// What the references of the routing ops share.
#pragma once

#include <numeric>

#include "pyhip_aot/reference_tensor.hpp"

namespace pyhip_aot::reference {

// The positions of the scores, best first, and the lower first of equals.
inline std::vector<int64_t> ranking(const std::vector<double>& scores) {
  std::vector<int64_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return scores[a] != scores[b] ? scores[a] > scores[b] : a < b;
  });
  return order;
}

inline Tolerance routing_tolerance(std::string_view output) {
  return output == "topk_ids" ? Tolerance{.exact = 1} : Tolerance{.norm = 1e-4, .terms = 0x1p-16};
}

}  // namespace pyhip_aot::reference
