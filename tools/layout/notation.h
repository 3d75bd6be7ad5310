// Layouts as text: (4,(2,3)):(2,(1,8)), or a call of the algebra as a kernel would write it.
#pragma once

#include <string>
#include <string_view>

#include "prelude/layout/tiling.h"

namespace pyhip_aot::tools {

// A shape with no strides is column-major. Throws Error, for bad text or an impossible operation.
device::Layout evaluate_layout(std::string_view text);

std::string spell_layout(const device::Layout& layout);

}  // namespace pyhip_aot::tools
