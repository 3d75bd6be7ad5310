// Seconds by the wall clock, from one lap to the next.
#pragma once

#include <chrono>
#include <utility>

namespace pyhip_aot::inference {

class Stopwatch {
 public:
  double lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace pyhip_aot::inference
