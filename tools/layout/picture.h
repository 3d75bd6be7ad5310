// Tiles drawn as text.
#pragma once

#include <string>
#include <vector>

#include "prelude/layout/fragment.h"

namespace pyhip_aot::tools {

// `labels` go down the first column first. Rows and columns are numbered.
std::string draw_tile(int rows, const std::vector<std::string>& labels);

// For each element, such as T3V1: the first thread that has it, and as which value. A + says that
// others have it too.
std::vector<std::string> owner_labels(const device::Fragment& fragment);

}  // namespace pyhip_aot::tools
