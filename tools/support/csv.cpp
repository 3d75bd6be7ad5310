#include "tools/support/csv.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kHeaderSearchBytes = 1 << 16;
constexpr size_t kMaxColumns = 1024;
constexpr size_t kMaxNumberLength = 128;
constexpr std::string_view kDigits = "0123456789";

std::string without(std::string_view text, std::initializer_list<std::string_view> marks) {
  std::string result(text);
  for (const std::string_view mark : marks) {
    for (size_t at = 0; (at = result.find(mark, at)) != result.npos;) result.erase(at, mark.size());
  }
  return result;
}

std::string clean_cell(std::string_view raw) {
  std::string_view cell = trim(raw);
  for (const std::string_view space : {"\u00A0", "\u200B", "\uFEFF"}) {
    while (cell.starts_with(space)) cell = trim(cell.substr(space.size()));
    while (cell.ends_with(space)) cell = trim(cell.substr(0, cell.size() - space.size()));
  }
  if (cell.size() > 2 && cell.starts_with("=\"") && cell.ends_with('"')) {  // ="0123"
    return std::string(cell.substr(2, cell.size() - 3));
  }
  if (cell.starts_with('\'')) cell.remove_prefix(1);
  return std::string(cell);
}

// Takes one cell off the front of `text`, leaving what ends it.
std::string take_cell(std::string_view& text, char separator) {
  std::string cell;
  const size_t start = text.find_first_not_of(separator == ' ' ? " \t" : " ");
  text.remove_prefix(std::min(start, text.size()));
  if (text.starts_with('"')) {
    size_t at = 1;
    for (; at < text.size() && (text[at] != '"' || text.substr(at, 2) == "\"\""); ++at) {
      if (text[at] == '"') ++at;
      cell += text[at];
    }
    // A quote that never closes is an ordinary character, and must not swallow the rows below.
    if (at < text.size()) {
      text.remove_prefix(at + 1);
    } else {
      cell.clear();
    }
  }
  const auto ends_cell = [=](char c) {
    return c == separator || c == '\n' || (separator == ' ' && c == '\t');
  };
  const size_t end = std::ranges::find_if(text, ends_cell) - text.begin();
  cell += text.substr(0, end);
  text.remove_prefix(end);
  return clean_cell(cell);
}

CsvSheet::Header as_header(const CsvRecord& record) {
  CsvSheet::Header header;
  for (const std::string& cell : record.cells) {
    // A command's -m, -n and -k are not columns.
    header.push_back(cell.starts_with('-') ? cell : join(split(lower(cell), " -"), "_"));
  }
  return header;
}

// A spreadsheet's sums, or the end of a Markdown block.
bool is_footer(const CsvRecord& record) {
  const std::string first = lower(record.cells[0]);
  return first == "total" || first == "grand total" || first == "```";
}

// Whether `text` is digits in groups of three with `mark` between them, as in 1,024.
bool is_grouped(std::string_view text, char mark) {
  const size_t first = text.find(mark);
  if (first == 0 || first > 3 || text[0] == '0' || (text.size() - first) % 4 != 0) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool wants_mark = i >= first && (i - first) % 4 == 0;
    if (wants_mark ? text[i] != mark : kDigits.find(text[i]) == kDigits.npos) return false;
  }
  return true;
}

// The number in `text` if `point` is its decimal mark and the other of . and , groups its digits.
std::optional<double> read_with_point(std::string text, char point) {
  const char group = point == '.' ? ',' : '.';
  const size_t whole = std::min(text.find(point), text.size());
  if (text.find(group) != text.npos) {
    if (text.rfind(group) > whole || !is_grouped(text.substr(0, whole), group)) return std::nullopt;
    std::erase(text, group);
  }
  std::ranges::replace(text, point, '.');
  return parse_real(text);
}

// What a cell may mean: one number, or two where its marks can be read both ways.
std::vector<double> readings(std::string_view cell, char separator, bool whole) {
  std::string text = without(cell, {" ", "'", "_", "\u00A0", "\u202F", "\u2019"});
  if (text.starts_with('+')) text.erase(0, 1);
  std::vector<double> values;
  for (const char point : {'.', ','}) {
    const std::optional<double> value = read_with_point(text, point);
    if (!value || !std::isfinite(*value) || (whole && *value != std::floor(*value))) continue;
    if (!contains(values, *value)) values.push_back(*value);
  }
  // Commas separate cells only where the decimal mark is a point; and 1.234 is a fraction wherever
  // fractions are allowed.
  if (values.size() == 2 && (separator == ',' || !whole)) {
    if (whole || text.find('.') != text.npos || separator == ',') {
      values.pop_back();
    } else if (separator == ';') {
      values.erase(values.begin());
    }
  }
  return values;
}

std::optional<double> read_number(std::string_view cell, std::string_view column, char separator,
                                  bool whole) {
  if (cell.empty()) return std::nullopt;
  if (cell.size() > kMaxNumberLength)
    refuse("{} has over {} characters, and is not a number", column, kMaxNumberLength);
  const std::vector<double> values = readings(cell, separator, whole);
  if (values.empty()) refuse("{}={} is not a {}number", column, cell, whole ? "whole " : "");
  if (values.size() > 1) {
    refuse("{}={} could be {} or {}; write it without separators", column, cell, values[0],
           values[1]);
  }
  return values[0];
}

}  // namespace

bool is_comment(std::string_view line) {
  constexpr std::array kErrors = {"#DIV/0!", "#N/A",  "#NAME?",  "#NULL!",
                                  "#NUM!",   "#REF!", "#SPILL!", "#VALUE!"};
  return line.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](const char* error) { return line.starts_with(error); });
}

std::vector<CsvRecord> split_csv(std::string_view text, char separator) {
  std::vector<CsvRecord> records;
  for (int line = 1; !text.empty();) {
    const std::string_view before = text;
    CsvRecord record = {line, {}};
    record.cells.reserve(records.empty() ? 0 : records.back().cells.size());
    size_t column = 0;
    for (bool more = true; more; ++column) {
      if (std::string cell = take_cell(text, separator); !cell.empty()) {
        if (column >= kMaxColumns)
          refuse("{}: the line has more than the limit of {} columns", line, kMaxColumns);
        record.cells.resize(column);
        record.cells.push_back(std::move(cell));
      }
      more = !text.empty() && text[0] != '\n';
      text.remove_prefix(std::min<size_t>(1, text.size()));
    }
    line +=
        static_cast<int>(std::ranges::count(before.substr(0, before.size() - text.size()), '\n'));
    if (!record.cells.empty() && !is_comment(record.cells[0])) records.push_back(std::move(record));
  }
  return records;
}

std::optional<CsvSheet> CsvSheet::find(std::string_view text,
                                       const std::function<bool(const Header&)>& is_header) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    for (const CsvRecord& candidate : split_csv(text.substr(0, kHeaderSearchBytes), separator)) {
      if (!is_header(as_header(candidate))) continue;
      CsvSheet sheet;
      sheet.header_ = as_header(candidate);
      sheet.header_line_ = candidate.line;
      sheet.separator_ = separator;
      sheet.records_ = split_csv(text, separator);
      // Files that were joined repeat their header.
      std::erase_if(sheet.records_, [&](const CsvRecord& record) {
        return record.line <= candidate.line || record.cells == candidate.cells ||
               is_footer(record);
      });
      return sheet;
    }
  }
  return std::nullopt;
}

bool CsvSheet::has(std::string_view column) const { return contains(header_, column); }

std::string_view CsvSheet::cell(const CsvRecord& record, std::string_view column) const {
  const auto found = std::ranges::find(header_, column);
  return found == header_.end() ? "" : record.cell(found - header_.begin());
}

std::optional<int64_t> CsvSheet::integer(const CsvRecord& record, std::string_view column) const {
  const std::string_view text = cell(record, column);
  if (const std::optional<int64_t> plain = parse_integer(text)) return plain;
  const std::optional<double> value = read_number(text, column, separator_, /*whole=*/true);
  if (!value) return std::nullopt;
  // 1.05E+06 is how a spreadsheet shortens 1048576, and its other digits are lost.
  const size_t exponent = text.find_first_of("eE");
  const auto digits_shown = std::ranges::count_if(text.substr(0, exponent), ::isdigit);
  if (std::abs(*value) >= 0x1p53 ||
      (exponent != text.npos && std::abs(*value) >= std::pow(10.0, digits_shown))) {
    refuse("{}={} may have lost digits; write the whole number", column, text);
  }
  return static_cast<int64_t>(*value);
}

std::optional<double> CsvSheet::real(const CsvRecord& record, std::string_view column) const {
  return read_number(cell(record, column), column, separator_, /*whole=*/false);
}

void CsvSheet::refuse_repeated_columns() const {
  for (const std::string& name : header_) {
    if (!name.empty() && std::ranges::count(header_, name) > 1) {
      refuse("the column {} appears twice", name);
    }
  }
}

void CsvSheet::refuse_stray_cells(const CsvRecord& record) const {
  if (record.cells.size() > header_.size()) {
    refuse("the row has {} cells, but the header has {}", record.cells.size(), header_.size());
  }
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  for (std::string cell : cells) {
    if (cell.find_first_of("=+-@'#\t\r") == 0 && !parse_real(cell)) cell.insert(0, "'");
    if (cell.find_first_of(",;\t\"\n\r") != cell.npos) {
      std::string quoted = "\"";
      for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
      cell = quoted + '"';
    }
    written.push_back(std::move(cell));
  }
  return join(written, ",");
}

}  // namespace pyhip_aot::tools
