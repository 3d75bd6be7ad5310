#pragma once

#include <algorithm>
#include <future>
#include <vector>

#include "tools/support/process.h"

namespace pyhip_aot::tools {

// Cuts 0 to `count` into a range for each usable CPU, none shorter than `grain`, and gives what
// body(begin, end) returns for each.
template <class Body>
auto map_ranges(int64_t count, int64_t grain, Body body) {
  using Result = decltype(body(count, count));
  static const int64_t cpus = usable_cpus();
  const int64_t parts = std::clamp<int64_t>(count / grain, 1, cpus);
  std::vector<std::future<Result>> futures;
  futures.reserve(parts);
  for (int64_t part = 0; part < parts; ++part) {
    futures.push_back(std::async(parts > 1 ? std::launch::async : std::launch::deferred, body,
                                 count * part / parts, count * (part + 1) / parts));
  }
  std::vector<Result> results;
  results.reserve(parts);
  for (std::future<Result>& future : futures) results.push_back(future.get());
  return results;
}

}  // namespace pyhip_aot::tools
