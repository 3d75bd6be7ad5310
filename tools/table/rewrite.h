// Puts rows into a table's text, and leaves all else in it as it was.
#pragma once

#include "tools/table/table.h"

namespace pyhip_aot::tools {

// The bytes of `table` with each of `rows` in the place of the row that has its key and CU count.
// The result is sorted, unless that would move a row among remarks; new rows then come last.
// Columns that they need are added on the right. `is_shared` says that several targets read it.
std::string with_rows(const Table& table, std::vector<Row> rows, bool is_shared);

}  // namespace pyhip_aot::tools
