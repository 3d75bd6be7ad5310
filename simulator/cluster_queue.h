// Deals out a launch's clusters, by their first blocks, to any number of threads.
#pragma once

#include <atomic>
#include <exception>
#include <map>
#include <mutex>

#include "runtime/drivers/driver.h"

namespace pyhip_aot::simulator {

class ClusterQueue {
 public:
  explicit ClusterQueue(const runtime::KernelLaunch& launch) : launch_(launch) {
    for (int axis = 0; axis < 3; ++axis) count_ *= launch.grid[axis] / launch.cluster[axis];
  }

  uint64_t left() const { return count_ - std::min<uint64_t>(next_, count_); }

  // Calls between() after each cluster.
  template <class ClusterRunner, class Between>
  void run(ClusterRunner runner, const Between& between) {
    for (uint64_t number = next_++; number < count_; number = next_++) {
      try {
        runner.run(first_block_of(number));
      } catch (...) {
        const std::scoped_lock lock(mutex_);
        faults_[number] = std::current_exception();
        next_ = count_;
        return;
      }
      between();
    }
  }

  // The one that a single thread would have met.
  void throw_first_fault() const {
    if (!faults_.empty()) std::rethrow_exception(faults_.begin()->second);
  }

 private:
  std::array<uint32_t, 3> first_block_of(uint64_t number) const {
    std::array<uint32_t, 3> block = {};
    for (int axis = 0; axis < 3; ++axis) {
      const uint32_t clusters = launch_.grid[axis] / launch_.cluster[axis];
      block[axis] = number % clusters * launch_.cluster[axis];
      number /= clusters;
    }
    return block;
  }

  const runtime::KernelLaunch& launch_;
  uint64_t count_ = 1;
  std::atomic<uint64_t> next_ = 0;
  std::mutex mutex_;
  std::map<uint64_t, std::exception_ptr> faults_;
};

}  // namespace pyhip_aot::simulator
