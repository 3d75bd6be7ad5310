// A tuning table: one CSV file for an op and a target.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/plan/compiled_op.h"
#include "tools/support/report.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

inline constexpr int64_t kMaxCus = 1 << 16;

struct Row {
  Key key;
  int64_t cus = 0;
  std::string variant = {};  // empty for "I need this shape"
  ParameterTexts parameters = {};
  format::Source source = format::Source::Model;
  std::optional<double> us = {};
  std::string device = {};
  std::string digest = {};
  int64_t calls = 0;  // how often the shape was seen; 0 if unknown
  std::string note = {};
  std::string where = {};  // "file:line"
};

// Whatever rewrites a table holds a FolderLock on `db` from reading it to writing it.
fs::path table_path(const fs::path& db, const CompiledOp& op);
fs::path table_path(const fs::path& db, const std::string& op, const Target& target);

std::string_view name_of(format::Source source);

// A missing file has no rows. Rows that cannot be read, and repeated keys, go to `faults`.
std::vector<Row> read_table(const fs::path& file, const CompiledOp& op, Faults& faults);

// The row's configuration, from the model if it names none. Refuses one that cannot be right.
Config configure_row(const Row& row, const CompiledOp& op);

// Makes `row` name `variant` with `parameters`, as the model's choice and with no timing.
void assign(Row& row, const Variant& variant, std::span<const int64_t> parameters);

void sort_rows(std::vector<Row>& rows);

// Sorted, with a column for each parameter that the rows' variants have.
Listing table_listing(std::vector<Row> rows, const CompiledOp& op);
void write_table(const fs::path& file, const std::vector<Row>& rows, const CompiledOp& op);

}  // namespace pyhip_aot::tools
