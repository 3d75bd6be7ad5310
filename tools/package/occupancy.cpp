#include "tools/package/occupancy.h"

#include <algorithm>

namespace pyhip_aot::tools {

std::unique_ptr<format::Capacity> describe_capacity(const Target& target) {
  if (target.toolchain == Toolchain::kSimulator || !target.facts.contains("simd_registers"))
    return nullptr;
  return std::make_unique<format::Capacity>(
      target.fact("wave_size"), target.fact("simd_waves"), target.fact("simd_registers"),
      target.fact("register_granule"), target.fact("shared_per_cu"), target.fact("shared_granule"),
      target.fact("shared_reserved"));
}

int64_t blocks_that_fit(const format::Capacity& cu, uint64_t threads, uint64_t registers,
                        uint64_t shared_bytes) {
  constexpr uint64_t kSimds = 4;
  constexpr uint64_t kMostBlocks = 32;
  const auto granules = [](uint64_t amount, uint64_t granule) {
    granule = std::max<uint64_t>(granule, 1);
    return (std::max<uint64_t>(amount, 1) + granule - 1) / granule;
  };
  const auto fitting = [&](uint64_t whole, uint64_t amount, uint64_t granule) {
    return whole / std::max<uint64_t>(granule, 1) / granules(amount, granule);
  };
  const uint64_t simd_waves = std::min<uint64_t>(
      cu.simd_waves(), fitting(cu.simd_registers(), registers, cu.register_granule()));
  return static_cast<int64_t>(std::min(
      {kMostBlocks, kSimds * simd_waves / granules(threads, cu.wave_size()),
       fitting(cu.shared_bytes(), shared_bytes + cu.shared_reserved(), cu.shared_granule())}));
}

std::optional<int64_t> occupancy_of(const format::Kernel& kernel, const format::Index& index) {
  const format::Capacity* cu = index.provenance()->capacity();
  if (cu == nullptr) return std::nullopt;
  return blocks_that_fit(*cu, kernel.threads(), kernel.registers(),
                         uint64_t{kernel.static_shared_bytes()} + kernel.dynamic_shared_bytes());
}

}  // namespace pyhip_aot::tools
