// The tables in a folder: <op>/<target>.csv.
#pragma once

#include <list>

#include "tools/table/table.h"

namespace pyhip_aot::tools {

// The op and target of each table there; an empty filter takes all. A CSV file that no op and
// target would ever read goes to `faults`.
std::list<CompiledOp> find_tables(Catalog& catalog, const fs::path& db,
                                  const std::vector<std::string>& ops,
                                  const std::vector<std::string>& targets, Faults& faults);

}  // namespace pyhip_aot::tools
