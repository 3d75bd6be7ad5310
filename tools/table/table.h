// A tuning table: one CSV file for an op and a target.
#pragma once

#include "tools/plan/row.h"
#include "tools/support/csv_sheet.h"

namespace pyhip_aot::tools {

fs::path table_path(const fs::path& db, const CompiledOp& op);
fs::path table_path(const fs::path& db, const std::string& op, const Target& target);

// Refuses `path` if a link on it leads nowhere, as to a share that is not mounted.
void refuse_broken_link(const fs::path& path);

// Nothing if there is no such file.
std::optional<std::string> read_table_bytes(const fs::path& file);

class Table {
 public:
  // Refuses bytes that are not text, or that have no header for `op`.
  Table(fs::path file, std::string_view bytes, const CompiledOp& op);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  const CompiledOp& op() const { return op_; }
  const StoredText& stored() const { return stored_; }
  // Null if the file has nothing but comments.
  const CsvSheet* sheet() const { return sheet_ ? &*sheet_ : nullptr; }

  // With its row, if the line is one. Rows that cannot be read, and repeated keys, go to `faults`.
  void for_each_line(Faults& faults,
                     const std::function<void(const CsvRecord&, Row*)>& visit) const;
  // Ends by throwing the faults, if there are any.
  void for_each_row(const std::function<void(Row&)>& visit) const;

 private:
  fs::path file_;
  const CompiledOp& op_;
  StoredText stored_;
  std::optional<CsvSheet> sheet_;
};

// A missing file has no rows. All that is wrong with the file goes to `faults`.
void visit_table(const fs::path& file, const CompiledOp& op, Faults& faults,
                 const std::function<void(Row&)>& visit);
std::vector<Row> read_table(const fs::path& file, const CompiledOp& op, Faults& faults);

}  // namespace pyhip_aot::tools
