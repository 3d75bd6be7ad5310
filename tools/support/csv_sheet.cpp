#include "tools/support/csv_sheet.h"

#include <algorithm>

#include "tools/support/cell_numbers.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using LineKind = CsvRecord::Kind;

constexpr std::string_view kSeparators = ",;\t| ";

CsvSheet::Header as_header(const CsvCells& line) {
  CsvSheet::Header header;
  for (const std::string& cell : line.cells) {
    const std::string name = lower(bare_value(cell));
    // A command's -m, -n and -k are not columns.
    header.push_back(name.starts_with('-') ? name : join(split(name, " -"), "_"));
  }
  return header;
}

// numpy.savetxt writes its header as a comment. In "#,M,N,K" the first column has no name.
CsvCells commented_cells(std::string_view line, char separator) {
  return split_csv_line(line.substr(line.find('#') + 1), separator);
}

bool has_all(const CsvSheet::Header& header, const CsvSheet::Header& names) {
  return !header.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return contains(header, name);
  });
}

// Spares most rows the cost of being split in the search for a header.
bool may_be_header(std::string_view line, char separator, const CsvSheet::Header& names) {
  if (names.size() > 1 && line.find(separator) == line.npos) return false;
  const std::string text = lower(line);
  return std::ranges::all_of(
      names, [&](const std::string& name) { return text.find(name[0]) != text.npos; });
}

bool leaves_a_quote_open(std::string_view line) { return std::ranges::count(line, '"') % 2 != 0; }

}  // namespace

std::optional<CsvSheet> CsvSheet::find(std::string_view text, const Columns& columns) {
  CsvSheet sheet;
  sheet.text_ = text;
  sheet.sizes_ = columns.sizes;
  for (const bool is_commented : {false, true}) {
    for (const char separator : kSeparators) {
      sheet.separator_ = separator;
      if (sheet.find_header(columns, is_commented)) return sheet;
    }
  }
  return std::nullopt;
}

// A comment counts as the header only if the first row that fits it is below it.
bool CsvSheet::find_header(const Columns& columns, bool is_commented) {
  std::string_view rest = text_;
  header_.clear();
  for (header_line_ = 0; !has_all(header_, sizes_); ++header_line_) {
    if (rest.empty()) return false;
    const std::string_view line = take_line(rest);
    if (is_comment(trim(line)) != is_commented || !may_be_header(line, separator_, sizes_))
      continue;
    header_ = as_header(is_commented ? commented_cells(line, separator_)
                                     : split_csv_line(line, separator_));
    if (!is_commented && !header_.empty() && header_[0].starts_with("#_")) header_.clear();
  }
  is_header_commented_ = is_commented;
  starts_with_free_text_ = columns.is_free_text(header_[0]);
  if (!is_commented) return true;
  rest = text_;
  for (int number = 1; !rest.empty(); ++number) {
    if (has_all_sizes(split_csv_line(take_line(rest), separator_))) return number > header_line_;
  }
  return false;
}

bool CsvSheet::has_sizes(const CsvCells& line, size_t at_least) const {
  const size_t numbers = std::ranges::count_if(
      sizes_, [&](const std::string& size) { return is_numeric(bare_value(stored(line, size))); });
  return numbers > 0 && numbers >= at_least;
}

// Extends `record` to the line that closes its open quote, and gives the number of lines added.
// Lines that are rows by themselves are never taken into a cell.
int CsvSheet::join_quoted_lines(CsvRecord& record, std::string_view& rest) const {
  std::string_view ahead = rest;
  std::string_view last;
  int added = 0;
  int row_inside = 0;
  const bool is_a_row_alone = has_all_sizes(record);
  while (!leaves_a_quote_open(last)) {
    if (ahead.empty() || record.line + ++added == header_line_) return 0;
    last = take_line(ahead);
    // The last line may hold this row's own sizes, after the cell.
    const bool may_be_another_row = is_a_row_alone || !leaves_a_quote_open(last);
    if (row_inside == 0 && may_be_another_row && has_all_sizes(split_csv_line(last, separator_)))
      row_inside = record.line + added;
  }
  const std::string_view whole(record.text.begin(), last.end());
  std::optional<CsvCells> cells = split_csv_record(whole, separator_);
  const bool is_ditto_mark = contains(record.cells, "\"");
  if (!cells || (row_inside > 0 && is_ditto_mark)) return 0;
  if (row_inside > 0) {
    record.fault = sprint(
        "a quote opens here and closes on line {}, so line {} could be a row or part of this cell; "
        "keep the cell on one line",
        record.line + added, row_inside);
    return 0;
  }
  static_cast<CsvCells&>(record) = *std::move(cells);
  record.text = whole;
  rest = ahead;
  return added;
}

LineKind CsvSheet::judge_comment(CsvRecord& record) const {
  if (is_header_commented_) {
    if (CsvCells cells = commented_cells(record.text, separator_); as_header(cells) == header_) {
      static_cast<CsvCells&>(record) = std::move(cells);
      return LineKind::kHeader;
    }
    const Header names = split(lower(record.text), sprint("{}#", kSeparators));
    if (has_all(names, sizes_) && names.size() <= header_.size() && names != header_) {
      record.fault = sprint("this header differs from that on line {}", header_line_);
      return LineKind::kRow;
    }
  }
  // Only where a row starts with free text can it start with #.
  const std::string_view first = record.at(0);
  if (!starts_with_free_text_ || !has_all_sizes(record) || first == "#" || first.starts_with("# "))
    return LineKind::kRemark;
  if (first.find_first_of("0123456789") != 1) {
    record.fault = sprint(
        "{0} could start a row or a remark; write '{0} for a row, or put a space after the #",
        first.substr(0, 40));
  }
  return LineKind::kRow;
}

// A label may be "Total", so only the numbers tell a spreadsheet's sums from a row.
bool CsvSheet::holds_sums(const CsvRecord& record, const Sums& above) const {
  for (size_t i = 0; i < sizes_.size(); ++i) {
    const std::string_view cell = value(record, sizes_[i]);
    if (is_numeric(cell) && (above.rows < 2 || parse_real(cell) != above.sizes[i])) return false;
  }
  return true;
}

LineKind CsvSheet::judge(CsvRecord& record, const Sums& above) const {
  if (record.line == header_line_ && !is_header_commented_) return LineKind::kHeader;
  if (!record.fault.empty() || record.is_too_wide) return LineKind::kRow;
  if (is_comment(record.at(0)) || is_comment(trim(record.text))) return judge_comment(record);
  const auto is_blank = [](const std::string& cell) { return bare_value(cell).empty(); };
  if (std::ranges::all_of(record.cells, is_blank)) return LineKind::kRemark;

  const std::string first = lower(bare_value(record.at(0)));
  if (first == header_[0] && as_header(record) == header_) return LineKind::kHeader;
  if (first == "total" || first == "grand total") {
    record.is_sums = starts_with_free_text_ && holds_sums(record, above);
    return starts_with_free_text_ && !record.is_sums ? LineKind::kRow : LineKind::kRemark;
  }
  const bool is_markdown =
      first.starts_with("```") || (first.empty() && record.at(1).find("--") != first.npos);
  if (is_markdown && !has_sizes(record, 1)) return LineKind::kRemark;
  if (record.line > header_line_) return LineKind::kRow;

  // Above the header, a row with a damaged cell or another separator must not pass for a title.
  const std::vector<std::string> words = split(record.text, kSeparators);
  const bool is_all_numbers = words.size() > 1 && std::ranges::all_of(words, is_numeric);
  return is_all_numbers || has_sizes(record, std::min<size_t>(2, sizes_.size()))
             ? LineKind::kRow
             : LineKind::kRemark;
}

void CsvSheet::for_each(const std::function<void(const CsvRecord&)>& visit) const {
  std::string_view rest = text_;
  Sums sums = {std::vector<double>(sizes_.size())};
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    CsvRecord record = {split_csv_line(line, separator_), LineKind::kRow, number, line};
    if (number != header_line_ && leaves_a_quote_open(line) && !is_comment(trim(line)))
      number += join_quoted_lines(record, rest);
    record.kind = judge(record, sums);
    if (record.kind == LineKind::kRow && starts_with_free_text_) {
      ++sums.rows;
      for (size_t i = 0; i < sizes_.size(); ++i)
        sums.sizes[i] += parse_real(value(record, sizes_[i])).value_or(0);
    }
    if (record.is_too_wide) {
      record.fault = sprint("the line has more than the limit of {} columns", kMaxColumns);
    } else if (record.fault.empty() && record.cells.size() > header_.size()) {
      record.fault = sprint("the row has {} cells, but the header has {}", record.cells.size(),
                            header_.size());
    }
    visit(record);
  }
}

bool CsvSheet::has(std::string_view column) const { return contains(header_, column); }

std::string_view CsvSheet::stored(const CsvCells& line, std::string_view column) const {
  const auto found = std::ranges::find(header_, column);
  return found == header_.end() ? "" : line.at(found - header_.begin());
}

std::string_view CsvSheet::value(const CsvRecord& row, std::string_view column) const {
  return bare_value(stored(row, column));
}

std::string_view CsvSheet::text(const CsvRecord& row, std::string_view column) const {
  return free_text(stored(row, column));
}

std::optional<int64_t> CsvSheet::integer(const CsvRecord& row, std::string_view column) const {
  return integer_in_cell(value(row, column), column, separator_);
}

std::optional<double> CsvSheet::real(const CsvRecord& row, std::string_view column) const {
  return real_in_cell(value(row, column), column, separator_);
}

void CsvSheet::refuse_repeated_columns() const {
  for (const std::string& name : header_) {
    if (!name.empty() && std::ranges::count(header_, name) > 1)
      refuse("the column {} appears twice", name);
  }
}

}  // namespace pyhip_aot::tools
