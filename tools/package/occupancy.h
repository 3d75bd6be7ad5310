// How many blocks of a kernel a compute unit holds at once.
#pragma once

#include <memory>
#include <optional>

#include "format_generated.h"
#include "tools/manifest/target.h"

namespace pyhip_aot::tools {

// Null for the simulator, or a target whose facts do not say.
std::unique_ptr<format::Capacity> describe_capacity(const Target& target);

int64_t blocks_that_fit(const format::Capacity& cu, uint64_t threads, uint64_t registers,
                        uint64_t shared_bytes);

// Nothing where the package does not describe its CU.
std::optional<int64_t> occupancy_of(const format::Kernel& kernel, const format::Index& index);

}  // namespace pyhip_aot::tools
