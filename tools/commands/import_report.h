// `db import` of what `report` or `test --report` wrote.
#pragma once

#include "tools/commands/common.h"

namespace pyhip_aot::tools {

bool is_gpu_report(const fs::path& file);

// Bans the kernels that failed, and makes each tuned problem a measured row.
Report import_gpu_reports(const Options& options, Catalog& catalog, bool is_dry_run);

}  // namespace pyhip_aot::tools
