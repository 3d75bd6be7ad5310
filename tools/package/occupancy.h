// How many blocks of a kernel a compute unit holds at once.
#pragma once

#include <memory>
#include <optional>

#include "format_generated.h"
#include "tools/manifest/target.h"

namespace pyhip_aot::tools {

// Null for the simulator, or a target whose facts do not say.
std::unique_ptr<format::Capacity> describe_capacity(const Target& target);

// By its registers, shared memory and waves.
std::optional<int64_t> occupancy_of(const format::Kernel& kernel, const format::Index& index);

}  // namespace pyhip_aot::tools
