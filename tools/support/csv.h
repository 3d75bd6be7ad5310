// The lines and cells of CSV text. Cells are bytes, in whatever encoding the text has.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pyhip_aot::tools {

inline constexpr size_t kMaxColumns = 1024;

// Takes one line off the front of `text`, and gives it without its \n, \r\n or \r.
std::string_view take_line(std::string_view& text);

struct CsvCells {
  std::vector<std::string> cells;  // with no empty ones at the end
  size_t width = 0;                // with them
  bool is_too_wide = false;        // it has a value past kMaxColumns

  std::string_view at(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};

// The cells of one line. If a quote never closes, the line's quotes are ordinary characters. A
// `separator` of ' ' stands for any run of spaces and tabs.
CsvCells split_csv_line(std::string_view line, char separator);

// Nothing unless `record`, whose quoted cells may hold line breaks, is well-formed CSV.
std::optional<CsvCells> split_csv_record(std::string_view record, char separator);

// Whether a line starts with #, and not with a spreadsheet's #REF! or the like.
bool is_comment(std::string_view line);

// A cell that holds a name or a number, without what spreadsheets put around those.
std::string_view bare_value(std::string_view cell);

// A cell of free text, without the apostrophe that csv_line may have put before it.
std::string_view free_text(std::string_view cell);

// One line, quoted as needed. Text that a spreadsheet would run as a formula, or that would make
// the line a comment, gets a leading apostrophe.
std::string csv_line(const std::vector<std::string>& cells, char separator = ',');

}  // namespace pyhip_aot::tools
