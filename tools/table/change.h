// The one way in which commands change tables.
#pragma once

#include "tools/table/table.h"

namespace pyhip_aot::tools {

struct TableChange {
  const CompiledOp* op;
  // The rows to add or replace, given the table as it is now. It runs under the table's lock, so it
  // should be quick, and it runs again if an editor saves the table meanwhile.
  std::function<std::vector<Row>(const Table&)> rows;
};

// Changes all of the tables, or none. A dry run does all but lock and write.
void change_tables(const fs::path& db, const std::vector<TableChange>& changes,
                   bool is_dry_run = false);

// Refuses a table that kernels cannot be written into. Ask before spending hours on finding them.
void require_tunable(const fs::path& db, const CompiledOp& op);

}  // namespace pyhip_aot::tools
