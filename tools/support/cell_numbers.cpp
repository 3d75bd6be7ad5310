#include "tools/support/cell_numbers.h"

#include <algorithm>
#include <cmath>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxNumberLength = 128;
constexpr std::string_view kDigits = "0123456789";

std::string without(std::string_view text, std::initializer_list<std::string_view> marks) {
  std::string result(text);
  for (const std::string_view mark : marks) {
    for (size_t at = 0; (at = result.find(mark, at)) != result.npos;) result.erase(at, mark.size());
  }
  return result;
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
  // The last two are the no-break space and the apostrophe of Windows' code pages.
  std::string text = without(cell, {" ", "'", "_", "\u00A0", "\u202F", "\u2019", "\xA0", "\x92"});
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

bool is_numeric(std::string_view cell) {
  return parse_integer(cell) ||
         (cell.size() <= kMaxNumberLength && !readings(cell, ',', /*whole=*/false).empty());
}

std::optional<int64_t> integer_in_cell(std::string_view cell, std::string_view column,
                                       char separator) {
  if (const std::optional<int64_t> plain = parse_integer(cell)) return plain;
  const std::optional<double> value = read_number(cell, column, separator, /*whole=*/true);
  if (!value) return std::nullopt;
  // 1.05E+06 is how a spreadsheet shortens 1048576, and its other digits are lost.
  const size_t exponent = cell.find_first_of("eE");
  const auto digits_shown = std::ranges::count_if(cell.substr(0, exponent), ::isdigit);
  if (std::abs(*value) >= 0x1p53 ||
      (exponent != cell.npos && std::abs(*value) >= std::pow(10.0, digits_shown))) {
    refuse("{}={} may have lost digits; write the whole number", column, cell);
  }
  return static_cast<int64_t>(*value);
}

std::optional<double> real_in_cell(std::string_view cell, std::string_view column, char separator) {
  return read_number(cell, column, separator, /*whole=*/false);
}

}  // namespace pyhip_aot::tools
