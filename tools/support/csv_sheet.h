// CSV with a header, as people and spreadsheets save it. Every line is the header, a row, a remark
// or a fault; docs/tables.md has the rules.
#pragma once

#include <cstdint>
#include <functional>

#include "tools/support/csv.h"

namespace pyhip_aot::tools {

struct CsvRecord : CsvCells {
  enum class Kind : uint8_t { kHeader, kRow, kRemark };

  Kind kind = Kind::kRow;
  int line = 0;
  std::string_view text = {};  // as it stands in the file, without the last line break
  std::string fault = {};      // why a row cannot be read
  bool is_sums = false;        // it is a remark only for as long as it adds up the rows above
};

class CsvSheet {
 public:
  using Header = std::vector<std::string>;  // lower case, with _ for spaces and hyphens

  struct Columns {
    Header sizes;  // every header has these, and every row a number in each
    std::function<bool(const std::string&)> is_free_text;
  };

  // Looks for the separator and the line that make a header; nothing if there are none. `text`
  // must outlive the sheet.
  static std::optional<CsvSheet> find(std::string_view text, const Columns& columns);

  const Header& header() const { return header_; }
  int header_line() const { return header_line_; }
  char separator() const { return separator_; }

  // Visits all of the text, in order.
  void for_each(const std::function<void(const CsvRecord&)>& visit) const;

  bool has(std::string_view column) const;
  // These give an empty cell for a column that the sheet lacks.
  std::string_view value(const CsvRecord& row, std::string_view column) const;
  std::string_view text(const CsvRecord& row, std::string_view column) const;
  std::optional<int64_t> integer(const CsvRecord& row, std::string_view column) const;
  std::optional<double> real(const CsvRecord& row, std::string_view column) const;

  void refuse_repeated_columns() const;

 private:
  struct Sums {
    std::vector<double> sizes;
    int rows = 0;
  };

  bool find_header(const Columns& columns, bool is_commented);
  std::string_view stored(const CsvCells& line, std::string_view column) const;
  bool has_sizes(const CsvCells& line, size_t at_least) const;
  bool has_all_sizes(const CsvCells& line) const { return has_sizes(line, sizes_.size()); }
  int join_quoted_lines(CsvRecord& record, std::string_view& rest) const;
  CsvRecord::Kind judge_comment(CsvRecord& record) const;
  bool holds_sums(const CsvRecord& record, const Sums& above) const;
  CsvRecord::Kind judge(CsvRecord& record, const Sums& above) const;

  std::string_view text_;
  Header sizes_;
  Header header_;
  int header_line_ = 0;
  char separator_ = ',';
  bool is_header_commented_ = false;
  bool starts_with_free_text_ = false;
};

}  // namespace pyhip_aot::tools
