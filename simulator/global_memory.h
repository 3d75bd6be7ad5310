// Checks a launch's global accesses against its tensors and workspace slices.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/drivers/driver.h"

namespace pyhip_aot::simulator {

class GlobalMemory {
 public:
  explicit GlobalMemory(std::span<const runtime::Region> regions);

  // Throws Fault unless the bytes are elements of one region, and for a write a writable one.
  void check(const void* address, uint32_t bytes, bool write) const;

 private:
  struct Axis {
    uint64_t count;
    uint64_t stride;
  };

  // A region as runs of contiguous bytes, repeated along its padded axes, the widest first.
  struct Extent {
    const char* name;
    uintptr_t base;
    uint64_t span;
    uint64_t run;
    std::vector<Axis> axes;
    bool writable;

    bool holds(uintptr_t address, uint32_t bytes) const;
  };

  static Extent extent_of(const runtime::Region& region);
  std::string describe_miss(uintptr_t address, uint32_t bytes) const;

  std::vector<Extent> extents_;
};

}  // namespace pyhip_aot::simulator
