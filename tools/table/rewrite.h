// Puts rows into a table's text, and leaves all else in it as it was.
#pragma once

#include "tools/table/table.h"

namespace pyhip_aot::tools {

// The bytes of `table` with each of `rows` in the place of the row that has its key and CU count.
// The others are merged into a table that is sorted, and follow the last row of one that is not.
// Columns that they need are added on the right. `is_shared` says that several targets read it.
std::string with_rows(const Table& table, std::vector<Row> rows, bool is_shared);

}  // namespace pyhip_aot::tools
