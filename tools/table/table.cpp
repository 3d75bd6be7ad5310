#include "tools/table/table.h"

#include <algorithm>
#include <unordered_map>

#include "tools/table/row_cells.h"

namespace pyhip_aot::tools {
namespace {

bool has_only_comments(std::string_view text) {
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const size_t start = line.find_first_not_of(" \t,;\"");
    if (start != line.npos && !is_comment(line.substr(start))) return false;
  }
  return true;
}

}  // namespace

fs::path table_path(const fs::path& db, const CompiledOp& op) {
  return table_path(db, op.name(), op.target());
}

fs::path table_path(const fs::path& db, const std::string& op, const Target& target) {
  return db / op / (target.architecture + ".csv");
}

void refuse_broken_link(const fs::path& path) {
  for (fs::path part = path; part.has_relative_path() && !fs::exists(part);
       part = part.parent_path()) {
    if (!fs::is_symlink(part)) continue;
    refuse("{} is a link to {}, which is not there; mount it, or remove the link", shown(part),
           fs::read_symlink(part).string());
  }
}

std::optional<std::string> read_table_bytes(const fs::path& file) {
  if (fs::is_regular_file(file)) return read_file(file, kMaxTextBytes);
  if (fs::exists(file)) refuse("{} is not an ordinary file", shown(file));
  refuse_broken_link(file);
  return std::nullopt;
}

Table::Table(fs::path file, std::string_view bytes, const CompiledOp& op)
    : file_(std::move(file)), op_(op), stored_(bytes, file_) {
  CsvSheet::Columns columns;
  for (const Dim& dim : op.manifest().dims) {
    if (!dim.default_value) columns.sizes.push_back(dim.name);
  }
  columns.is_free_text = [](const std::string& name) { return name == "note" || name == "device"; };
  sheet_ = CsvSheet::find(stored_.text, columns);
  if (sheet_) {
    at_place(sprint("{}:{}", shown(file_), sheet_->header_line()),
             [&] { sheet_->refuse_repeated_columns(); });
  } else if (!has_only_comments(stored_.text)) {
    refuse("{}:1: no line is a header with the columns {}", shown(file_), join(columns.sizes));
  }
}

void Table::for_each_line(Faults& faults,
                          const std::function<void(const CsvRecord&, Row*)>& visit) const {
  if (!sheet_) return;
  const RowReader reader(*sheet_, op_);
  const std::string name = shown(file_);
  std::unordered_map<std::string, int> lines;  // by the bytes of key and CUs
  sheet_->for_each([&](const CsvRecord& record) {
    if (record.kind != CsvRecord::Kind::kRow) return visit(record, nullptr);
    std::string where = sprint("{}:{}", name, record.line);
    std::optional<Row> sound;
    faults.attempt(where, [&] {
      Row row = reader.read(record);
      const std::string place = sprint("{}{}", text_of(std::as_bytes(std::span(row.key))), row.cus);
      if (const auto [first, is_new] = lines.try_emplace(place, record.line); !is_new) {
        refuse("a duplicate: line {} already has the key {} cus={}; keep one of the two rows",
               first->second, op_.to_text(row.key), row.cus);
      }
      sound = std::move(row);
    });
    if (!sound) return;
    sound->where = std::move(where);
    visit(record, &*sound);
  });
}

void Table::for_each_row(const std::function<void(Row&)>& visit) const {
  Faults faults;
  for_each_line(faults, [&](const CsvRecord& /*record*/, Row* row) {
    if (row != nullptr) visit(*row);
  });
  faults.throw_if_any();
}

void visit_table(const fs::path& file, const CompiledOp& op, Faults& faults,
                 const std::function<void(Row&)>& visit) {
  std::optional<Table> table;
  faults.attempt("", [&] { table.emplace(file, read_table_bytes(file).value_or(""), op); });
  if (!table) return;
  table->for_each_line(faults, [&](const CsvRecord& /*record*/, Row* row) {
    if (row != nullptr) visit(*row);
  });
}

std::vector<Row> read_table(const fs::path& file, const CompiledOp& op, Faults& faults) {
  std::vector<Row> rows;
  visit_table(file, op, faults, [&](Row& row) { rows.push_back(std::move(row)); });
  return rows;
}

}  // namespace pyhip_aot::tools
