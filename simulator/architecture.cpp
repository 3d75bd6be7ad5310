#include "simulator/architecture.h"

#include <string>

#include "runtime/error.h"

namespace pyhip_aot::simulator {
namespace {

constexpr Architecture kArchitectures[] = {
    {"gfx90a", Generation::kCdna2, 64, 65536},  {"gfx942", Generation::kCdna3, 64, 65536},
    {"gfx950", Generation::kCdna4, 64, 163840}, {"gfx1100", Generation::kRdna3, 32, 65536},
    {"gfx1201", Generation::kRdna4, 32, 65536}, {"sm_90a", Generation::kHopper, 32, 232448},
};

}  // namespace

const Architecture& find_architecture(std::string_view target) {
  std::string known;
  for (const Architecture& architecture : kArchitectures) {
    if (architecture.target == target) return architecture;
    runtime::append_listed(known, architecture.target);
  }
  runtime::fail(PYHIP_AOT_MISSING_DRIVER, "the simulator has no target '", target,
                "'; choose one of ", known);
}

}  // namespace pyhip_aot::simulator
