#include "simulator/source/shared_variables.h"

#include <algorithm>

#include "simulator/fault.h"

namespace pyhip_aot::simulator::source {
namespace {

constexpr uint64_t kGapBytes = 512;

}  // namespace

SharedVariables::SharedVariables(uint32_t dynamic_bytes, uint32_t limit)
    : limit_(limit), used_(dynamic_bytes), variables_{{nullptr, 2 * kGapBytes, dynamic_bytes}} {}

uint32_t SharedVariables::offset_of(const void* key, uint64_t bytes, uint64_t alignment) {
  const auto known = std::ranges::find(variables_, key, &Variable::key);
  if (known != variables_.end()) return known->offset;
  const uint64_t step = std::max(alignment, kGapBytes);
  const uint64_t end = variables_.back().offset + variables_.back().bytes;
  const uint64_t offset = (end + kGapBytes + step - 1) / step * step;
  used_ += bytes;
  if (used_ > limit_) fault("the kernel uses ", used_, " bytes of LDS, and a block has ", limit_);
  if (offset + bytes > limit_ + kGapsBytes)
    fault("the simulator has room for only ", variables_.size() - 1, " __shared__ variables");
  variables_.push_back({key, static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes)});
  return variables_.back().offset;
}

void SharedVariables::check(int64_t offset, uint64_t bytes) const {
  const auto overhang = [&](const Variable& variable) {
    const int64_t within = offset - variable.offset;
    return std::max({-within, within + static_cast<int64_t>(bytes) - variable.bytes, int64_t{0}});
  };
  const Variable& nearest = *std::ranges::min_element(variables_, {}, overhang);
  if (overhang(nearest) == 0) return;
  fault("out-of-bounds LDS access of ", bytes, " bytes at byte ", offset - nearest.offset, " of ",
        nearest.key == nullptr ? "the dynamic shared memory, whose shared_bytes is "
                               : "a __shared__ variable of ",
        nearest.bytes);
}

}  // namespace pyhip_aot::simulator::source
