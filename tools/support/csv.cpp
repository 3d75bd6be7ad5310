#include "tools/support/csv.h"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kFormulaStarts = "=+-@\t\r";

void add_cell(void* bytes, size_t size, void* context) {
  CsvCells& line = *static_cast<CsvCells*>(context);
  if (size > 0 && line.width >= kMaxColumns) {
    line.is_too_wide = true;
  } else if (size > 0) {
    line.cells.resize(line.width);
    line.cells.emplace_back(static_cast<const char*>(bytes), size);
  }
  ++line.width;
}

// Between two spaces lies no cell; an empty one is written "".
void add_spaced_cell(void* bytes, size_t size, void* context) {
  if (bytes != nullptr) add_cell(bytes, size, context);
}

std::optional<CsvCells> parse_cells(std::string_view text, char separator, char quote,
                                    unsigned char options) {
  std::string spaced;
  if (separator == ' ') {
    spaced = text;
    std::ranges::replace(spaced, '\t', ' ');
    text = spaced;
  }
  constexpr unsigned char kClosesQuotes = CSV_STRICT | CSV_STRICT_FINI | CSV_EMPTY_IS_NULL;
  csv_parser parser = {};
  csv_init(&parser, options | CSV_EMPTY_IS_NULL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_quote(&parser, quote);
  csv_set_blk_size(&parser, text.size() + 1);
  CsvCells line;
  const auto add = separator == ' ' ? add_spaced_cell : add_cell;
  if (csv_parse(&parser, text.data(), text.size(), add, nullptr, &line) == text.size() &&
      csv_set_opts(&parser, kClosesQuotes) == 0 && csv_fini(&parser, add, nullptr, &line) == 0) {
    return line;
  }
  if (csv_error(&parser) == CSV_ENOMEM) throw std::bad_alloc();
  return std::nullopt;
}

bool needs_apostrophe(std::string_view cell, bool starts_line) {
  if (cell.find_first_of(kFormulaStarts) == 0) return !parse_real(cell);
  const bool is_numbered = cell.size() > 1 && std::isdigit(static_cast<uint8_t>(cell[1])) != 0;
  return (starts_line && cell.starts_with('#') && !is_numbered) || free_text(cell) != cell;
}

}  // namespace

std::string_view take_line(std::string_view& text) {
  const std::string_view line(
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

CsvCells split_csv_line(std::string_view line, char separator) {
  if (std::optional<CsvCells> cells = parse_cells(line, separator, '"', 0))
    return *std::move(cells);
  return parse_cells(line, separator, /*quote=*/'\0', 0).value_or(CsvCells());
}

std::optional<CsvCells> split_csv_record(std::string_view record, char separator) {
  return parse_cells(record, separator, '"', CSV_STRICT);
}

bool is_comment(std::string_view line) {
  constexpr std::array kErrors = {"#DIV/0!", "#N/A",  "#NAME?",  "#NULL!",
                                  "#NUM!",   "#REF!", "#SPILL!", "#VALUE!"};
  return line.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](const char* error) { return line.starts_with(error); });
}

std::string_view bare_value(std::string_view cell) {
  cell = trim(cell);
  // \xA0 is the no-break space of Windows' code pages.
  for (const std::string_view space : {"\u00A0", "\u200B", "\uFEFF", "\xA0"}) {
    while (cell.starts_with(space)) cell = trim(cell.substr(space.size()));
    while (cell.ends_with(space)) cell = trim(cell.substr(0, cell.size() - space.size()));
  }
  if (cell.size() > 2 && cell.starts_with("=\"") && cell.ends_with('"'))  // ="0123"
    return cell.substr(2, cell.size() - 3);
  return cell.substr(cell.starts_with('\'') ? 1 : 0);
}

std::string_view free_text(std::string_view cell) {
  const bool is_guarded = cell.starts_with('\'') && (cell.find_first_of(kFormulaStarts, 1) == 1 ||
                                                     cell.find_first_of("'#", 1) == 1);
  return cell.substr(is_guarded ? 1 : 0);
}

std::string csv_line(const std::vector<std::string>& cells, char separator) {
  std::string line;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string cell = (needs_apostrophe(cells[i], i == 0) ? "'" : "") + cells[i];
    if (i > 0) line += separator;
    // A spreadsheet may split at ; or a tab, whatever the separator is.
    if (cell.find_first_of(";\t\"\n\r") == cell.npos && cell.find(separator) == cell.npos &&
        trim(cell).size() == cell.size() && (separator != ' ' || !cell.empty())) {
      line += cell;
      continue;
    }
    std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
    csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
    line += quoted;
  }
  return line;
}

}  // namespace pyhip_aot::tools
