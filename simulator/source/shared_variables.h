// Where a plain source's __shared__ variables lie in LDS. Each gets its place at its first use,
// with a gap before it, so that an access that strays from one does not land in the next.
#pragma once

#include <cstdint>
#include <vector>

namespace pyhip_aot::simulator::source {

class SharedVariables {
 public:
  // What LDS needs for its gaps, beyond the target's own size.
  static constexpr uint32_t kGapsBytes = 64 * 1024;

  SharedVariables(uint32_t dynamic_bytes, uint32_t limit);

  // These throw Fault. A null `key` is the dynamic shared memory.
  uint32_t offset_of(const void* key, uint64_t bytes, uint64_t alignment);
  void check(int64_t offset, uint64_t bytes) const;

 private:
  struct Variable {
    const void* key;
    uint32_t offset;
    uint32_t bytes;
  };

  uint32_t limit_;
  uint64_t used_;
  std::vector<Variable> variables_;
};

}  // namespace pyhip_aot::simulator::source
