// Stacks for the lanes of one cluster, each above a guard page.
#pragma once

#include <cstddef>
#include <vector>

namespace pyhip_aot::simulator {

class Stacks {
 public:
  static constexpr size_t kBytes = size_t{192} * 1024;

  Stacks() = default;
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks();

  // The upper end of this thread's stack, which is mapped at its first use.
  void* top(int thread);

 private:
  std::vector<std::byte*> mappings_;
};

}  // namespace pyhip_aot::simulator
