#include "tools/table/rewrite.h"

#include <algorithm>
#include <map>

#include "tools/table/row_cells.h"

namespace pyhip_aot::tools {
namespace {

std::string_view first_line_end(std::string_view text) {
  std::string_view rest = text;
  const size_t length = take_line(rest).size();
  return length < text.size() ? text.substr(length, text.size() - rest.size() - length) : "\n";
}

// For a table whose rows are its last lines.
std::string with_rows_sorted(const Table& table) {
  std::string_view heading;
  std::map<Row::Place, std::string_view> lines;
  const std::string& whole = table.stored().text;
  Faults faults;
  table.for_each_line(faults, [&](const CsvRecord& record, const Row* row) {
    if (row == nullptr) return;
    if (lines.empty()) heading = {std::string_view(whole).begin(), record.text.begin()};
    lines[row->place()] = record.text;
  });
  faults.throw_if_any();
  std::string text(heading);
  for (const auto& [place, line] : lines) text.append(line).append(first_line_end(whole));
  return text;
}

class Rewriter {
 public:
  Rewriter(const Table& table, std::vector<Row> rows, bool is_shared)
      : table_(table),
        op_(table.op()),
        line_end_(first_line_end(table.stored().text)),
        omits_usual_cus_(is_shared),
        rows_(std::move(rows)),
        is_replacement_(rows_.size()) {
    if (const CsvSheet* sheet = table.sheet()) {
      columns_ = sheet->header();
      separator_ = sheet->separator();
    }
    old_width_ = columns_.size();
    NeededColumns needed;
    for (const Row& row : rows_) needed.add(row);
    for (const std::string& name : needed.names(op_)) {
      if (!contains(columns_, name)) columns_.push_back(name);
    }
    sort_rows(rows_);
    survey();
  }

  std::string write() && {
    if (table_.sheet() == nullptr) {
      for (std::string_view rest = table_.stored().text; !rest.empty();) put(take_line(rest));
      put(csv_line(columns_));
    }
    Faults faults;
    table_.for_each_line(faults, [&](const CsvRecord& record, const Row* row) {
      if (row != nullptr) {
        put_old_row(record, *row);
      } else if (record.kind == CsvRecord::Kind::kHeader) {
        put_extended(record,
                     {columns_.begin() + static_cast<ptrdiff_t>(old_width_), columns_.end()});
      } else {
        put(sprint("{}{}", record.is_sums ? "# " : "", record.text));
      }
      if (const auto last = rows_below_.find(record.line); last != rows_below_.end())
        put_new_rows(last->second);
    });
    put_new_rows(rows_.size());
    if (is_sorted_ || order_matters_) return std::move(text_);
    return with_rows_sorted(Table("the new table", text_, op_));
  }

 private:
  // Tells replaced rows from new ones, and finds the line that each new one follows. It goes right
  // below a row, so that a remark stays above the row that it is about.
  void survey() {
    if (table_.sheet() == nullptr) return;
    const CsvSheet& sheet = *table_.sheet();
    const auto rank_of = [&](const Row& row) {
      return std::ranges::lower_bound(rows_, std::tie(row.key, row.cus), {},
                                      [](const Row& r) { return std::tie(r.key, r.cus); });
    };
    std::map<int, size_t> ends;
    Row::Place previous;
    int last_line = sheet.header_line();
    Faults faults;
    table_.for_each_line(faults, [&](const CsvRecord& record, const Row* row) {
      order_matters_ |= row == nullptr ? record.line > sheet.header_line()
                                       : record.line < sheet.header_line() || row->note == "\"" ||
                                             std::ranges::count(record.text, '"') % 2 != 0;
      if (row == nullptr) return;
      const auto next = rank_of(*row);
      const size_t rank = next - rows_.begin();
      if (next != rows_.end() && next->place() == row->place()) {
        is_replacement_[rank] = true;
        replacements_[record.line] = &*next;
      }
      if (rank > (ends.empty() ? 0 : ends.rbegin()->second)) ends[last_line] = rank;
      is_sorted_ &= record.line > last_line && previous < row->place();
      omits_usual_cus_ |= sheet.value(record, "cus").empty();
      previous = row->place();
      last_line = std::max(last_line, record.line);
    });
    faults.throw_if_any();
    if (is_sorted_) rows_below_ = std::move(ends);
    rows_below_[last_line] = rows_.size();
  }

  void put(std::string_view line) { text_.append(line).append(line_end_); }

  // An empty `cus` follows the target. A time holds for one count alone.
  std::vector<std::string> cells_of(const Row& row, bool may_omit_cus, size_t first = 0) const {
    std::vector<std::string> cells;
    for (const std::string& column : std::span(columns_).subspan(first)) {
      std::string& cell = cells.emplace_back(spell(cell_of(row, column, op_)));
      if (column == "cus" && may_omit_cus && row.cus == op_.target().cus && !row.us) cell.clear();
      if (column == "us" && separator_ == ';') std::ranges::replace(cell, '.', ',');
    }
    return cells;
  }

  void put_new_rows(size_t end) {
    for (; written_ < end; ++written_) {
      if (is_replacement_[written_]) continue;
      put(csv_line(cells_of(rows_[written_], omits_usual_cus_), separator_));
    }
  }

  void put_old_row(const CsvRecord& record, const Row& row) {
    const bool has_no_cus = table_.sheet()->value(record, "cus").empty();
    const auto replacement = replacements_.find(record.line);
    if (replacement == replacements_.end())
      return put_extended(record, cells_of(row, has_no_cus, old_width_));
    std::vector<std::string> cells = cells_of(*replacement->second, has_no_cus);
    if (columns_[0].empty()) cells[0] = record.at(0);  // a data frame's row number
    put(csv_line(cells, separator_));
  }

  // The line as it was, with `cells` in the added columns.
  void put_extended(const CsvRecord& record, const std::vector<std::string>& cells) {
    if (cells.empty()) return put(record.text);
    std::string_view line = record.text;
    for (size_t width = record.width; width > old_width_; --width)  // empty cells, past the header
      line = line.substr(0, line.rfind(separator_));
    text_ += line;
    for (size_t width = record.width; width < old_width_; ++width)
      text_ += separator_ + csv_line({""}, separator_);
    put(separator_ + csv_line(cells, separator_));
  }

  const Table& table_;
  const CompiledOp& op_;
  std::string_view line_end_;
  char separator_ = ',';
  std::vector<std::string> columns_;
  size_t old_width_;
  bool omits_usual_cus_;
  bool is_sorted_ = true;
  bool order_matters_ = false;  // to a remark among the rows, a ditto mark or an open quote

  std::vector<Row> rows_;  // sorted
  std::vector<bool> is_replacement_;
  std::map<int, const Row*> replacements_;  // by line
  std::map<int, size_t> rows_below_;        // by line, how far into `rows_` to write below it
  size_t written_ = 0;
  std::string text_;
};

}  // namespace

std::string with_rows(const Table& table, std::vector<Row> rows, bool is_shared) {
  return table.stored().encode(Rewriter(table, std::move(rows), is_shared).write());
}

}  // namespace pyhip_aot::tools
