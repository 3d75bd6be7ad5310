// A table's rows to and from the cells of its columns.
#pragma once

#include <set>

#include "tools/plan/row.h"
#include "tools/support/csv_sheet.h"
#include "tools/support/report.h"

namespace pyhip_aot::tools {

class RowReader {
 public:
  RowReader(const CsvSheet& sheet, const CompiledOp& op);

  Row read(const CsvRecord& record) const;  // refuses one that is not sound

 private:
  enum class Role : uint8_t { kKeyOrFixed, kParameter, kUnknown };

  Role role_of(const std::string& column) const;
  std::string read_value(const CsvRecord& record, const std::string& column) const;
  Key read_key(const CsvRecord& record) const;
  ParameterTexts read_parameters(const CsvRecord& record) const;
  format::Source read_source(const CsvRecord& record) const;

  const CsvSheet& sheet_;
  const CompiledOp& op_;
  std::vector<Role> roles_;  // of each column
};

// The columns that some rows need, in their usual order.
class NeededColumns {
 public:
  void add(const Row& row);
  std::vector<std::string> names(const CompiledOp& op) const;

 private:
  std::set<std::string> used_;  // of those that a table may do without
};

// Empty for a column of which the row says nothing.
Cell cell_of(const Row& row, const std::string& column, const CompiledOp& op);

}  // namespace pyhip_aot::tools
