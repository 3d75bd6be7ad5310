// CSV as people and spreadsheets really save it: any common separator, titles above the header,
// empty rows and columns, comments, any letter case, and numbers spelt for another locale.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pyhip_aot::tools {

struct CsvRecord {
  int line;
  std::vector<std::string> cells;  // trimmed, with no empty ones at the end

  std::string_view cell(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};

// Whether a line starts with #, and not with a spreadsheet's #REF! or the like.
bool is_comment(std::string_view line);

// Every record that is neither empty nor a comment. `text` is as read_text_file gives it.
std::vector<CsvRecord> split_csv(std::string_view text, char separator);

class CsvSheet {
 public:
  using Header = std::vector<std::string>;  // lower case, with _ for spaces and hyphens

  // Looks for the separator and the line that make a header; nothing if there are none.
  static std::optional<CsvSheet> find(std::string_view text,
                                      const std::function<bool(const Header&)>& is_header);

  const Header& header() const { return header_; }
  int header_line() const { return header_line_; }
  const std::vector<CsvRecord>& records() const { return records_; }

  bool has(std::string_view column) const;
  std::string_view cell(const CsvRecord& record, std::string_view column) const;  // or empty

  // Nothing for an empty cell. These refuse one that is no such number, or could be two.
  std::optional<int64_t> integer(const CsvRecord& record, std::string_view column) const;
  std::optional<double> real(const CsvRecord& record, std::string_view column) const;

  void refuse_repeated_columns() const;
  void refuse_stray_cells(const CsvRecord& record) const;

 private:
  Header header_;
  int header_line_ = 0;
  char separator_ = ',';
  std::vector<CsvRecord> records_;
};

// One line, quoted as needed. Text that a spreadsheet would run as a formula gets a leading
// apostrophe, which reading takes off again.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace pyhip_aot::tools
