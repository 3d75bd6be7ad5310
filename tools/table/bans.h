// The kernels that a GPU has found wrong, which no build takes: `banned.txt` among the tables.
#pragma once

#include <map>
#include <set>
#include <string>

#include "tools/plan/compiled_op.h"

namespace pyhip_aot::tools {

using Bans = std::map<std::string, std::set<std::string>>;  // kernels, by architecture

Bans read_bans(const fs::path& db, const Catalog& catalog);

// Keeps the lines that are there. Gives how many kernels are new.
size_t add_bans(const fs::path& db, const Catalog& catalog, const Bans& bans, bool is_dry_run);

}  // namespace pyhip_aot::tools
