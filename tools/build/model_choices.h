// The cost model takes milliseconds to choose for a row, so its choices are kept between builds.
#pragma once

#include "tools/table/table.h"

namespace pyhip_aot::tools {

// Names the model's choice in each row that has no variant, if any can run it. `file` keeps the
// choices for as long as `model_digest` stays the same.
void fill_from_model(std::vector<Row>& rows, const CompiledOp& op, const fs::path& file,
                     uint64_t model_digest);

}  // namespace pyhip_aot::tools
