#include "simulator/stacks.h"

#include <sys/mman.h>

#include "runtime/error.h"

namespace pyhip_aot::simulator {
namespace {

constexpr size_t kGuardBytes = size_t{64} * 1024;  // whole pages, at any page size
constexpr size_t kStaggerBytes = size_t{64} * 1024;
constexpr size_t kMappedBytes = kGuardBytes + Stacks::kBytes + kStaggerBytes;

}  // namespace

Stacks::~Stacks() {
  for (std::byte* mapping : mappings_) munmap(mapping, kMappedBytes);
}

void* Stacks::top(int thread) {
  const auto index = static_cast<size_t>(thread);
  mappings_.reserve(index + 1);
  while (mappings_.size() <= index) {
    void* mapping = mmap(nullptr, kMappedBytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapping == MAP_FAILED) {
      runtime::fail(PYHIP_AOT_OUT_OF_MEMORY, "the simulator cannot map a stack for thread ",
                    thread);
    }
    mprotect(mapping, kGuardBytes, PROT_NONE);
    mappings_.push_back(static_cast<std::byte*>(mapping));
  }
  // Lanes run the same code at the same depth. Staggered, their frames fall in different cache
  // sets.
  return mappings_[index] + kMappedBytes - index * 832 % kStaggerBytes;
}

}  // namespace pyhip_aot::simulator
