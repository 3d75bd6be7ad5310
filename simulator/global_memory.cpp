#include "simulator/global_memory.h"

#include <algorithm>

#include "simulator/fault.h"

namespace pyhip_aot::simulator {

using runtime::concat;

GlobalMemory::GlobalMemory(std::span<const runtime::Region> regions) {
  for (const runtime::Region& region : regions) {
    if (region.base != nullptr) extents_.push_back(extent_of(region));
  }
}

GlobalMemory::Extent GlobalMemory::extent_of(const runtime::Region& region) {
  const auto element = static_cast<uint64_t>(region.element_bytes);
  Extent extent{region.name,    reinterpret_cast<uintptr_t>(region.base), 0, element, {},
                region.writable};
  std::vector<Axis> axes;
  for (int axis = 0; axis < region.rank; ++axis) {
    const auto count = static_cast<uint64_t>(region.shape[axis]);
    const auto stride = static_cast<uint64_t>(region.strides[axis]) * element;
    if (count == 0) return extent;
    if (count > 1 && stride > 0) axes.push_back({count, stride});
  }
  std::ranges::sort(axes, {}, &Axis::stride);
  extent.span = element;
  for (const Axis& axis : axes) {
    extent.span += (axis.count - 1) * axis.stride;
    if (extent.axes.empty() && axis.stride <= extent.run) {
      extent.run = extent.span;
    } else {
      extent.axes.insert(extent.axes.begin(), axis);
    }
  }
  return extent;
}

bool GlobalMemory::Extent::holds(uintptr_t address, uint32_t bytes) const {
  uint64_t offset = address - base;
  if (offset >= span) return false;
  for (const Axis& axis : axes)
    offset -= std::min(offset / axis.stride, axis.count - 1) * axis.stride;
  return offset + bytes <= run;
}

void GlobalMemory::check(const void* address, uint32_t bytes, bool write) const {
  const auto at = reinterpret_cast<uintptr_t>(address);
  for (const Extent& extent : extents_) {
    if ((extent.writable || !write) && extent.holds(at, bytes)) return;
  }
  fault("out-of-bounds ", write ? "write" : "read", " of ", bytes, " bytes ",
        describe_miss(at, bytes));
}

std::string GlobalMemory::describe_miss(uintptr_t address, uint32_t bytes) const {
  const auto distance = [address](const Extent& extent) -> uint64_t {
    if (address < extent.base) return extent.base - address;
    return address - extent.base < extent.span ? 0 : address - extent.base - extent.span + 1;
  };
  const auto nearest = std::ranges::min_element(extents_, {}, distance);
  if (nearest == extents_.end()) return "in a launch that has no tensors";
  if (address < nearest->base) {
    return concat("that starts ", nearest->base - address, " bytes before '", nearest->name, "'");
  }
  const uint64_t offset = address - nearest->base;
  const std::string place = concat("at byte ", offset, " of '", nearest->name, "'");
  if (nearest->holds(address, bytes)) return place + ", which is an input";
  if (offset + bytes <= nearest->span) return place + ", which reaches its padding";
  return concat(place, ", which has ", nearest->span, " bytes");
}

}  // namespace pyhip_aot::simulator
