// The tables in a folder: <op>/<target>.csv.
#pragma once

#include <list>

#include "tools/table/table.h"

namespace pyhip_aot::tools {

// The op and target of each table there; an empty filter takes all. A file that is meant for a
// table but would never be read, and a link that leads nowhere, go to `faults`.
std::list<CompiledOp> find_tables(Catalog& catalog, const fs::path& db,
                                  const std::vector<std::string>& ops,
                                  const std::vector<std::string>& targets, Faults& faults);

// Refuses those same faults, and a folder that does not exist.
void require_readable_tables(Catalog& catalog, const fs::path& db,
                             const std::vector<std::string>& ops,
                             const std::vector<std::string>& targets);

}  // namespace pyhip_aot::tools
