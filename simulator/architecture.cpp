#include "simulator/architecture.h"

#include <string>

#include "runtime/error.h"
#include "stock_targets.h"

namespace pyhip_aot::simulator {
namespace {

Generation generation_of(const runtime::StockTarget& target) {
  if (target.family == "nvidia")
    return target.fact("has_tma") != 0 ? Generation::kHopper : Generation::kAmpere;
  if (target.family == "rdna")
    return target.fact("matrix_lane_values") == 16 ? Generation::kRdna3 : Generation::kRdna4;
  if (target.fact("has_fp4") != 0) return Generation::kCdna4;
  return target.fact("has_fp8") != 0 ? Generation::kCdna3 : Generation::kCdna2;
}

}  // namespace

Architecture find_architecture(std::string_view name) {
  if (const runtime::StockTarget* target = runtime::find_stock_target(name)) {
    return {target->name,
            generation_of(*target),
            static_cast<int>(target->fact("wave_size")),
            static_cast<uint32_t>(target->fact("shared_limit")),
            target->fact("flushes_subnormals") != 0,
            target->fact("has_tcgen05") != 0};
  }
  std::string known;
  for (const runtime::StockTarget& target : runtime::kStockTargets)
    runtime::append_listed(known, target.name);
  runtime::fail(PYHIP_AOT_MISSING_DRIVER, "the simulator has no target '", name,
                "'; choose one of ", known);
}

}  // namespace pyhip_aot::simulator
