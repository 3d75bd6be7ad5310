// What a command has to say, printed as an aligned table, JSON or CSV.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace pyhip_aot::tools {

enum class Format : uint8_t { kTable, kJson, kCsv };

struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists of plain values
  Cell() = default;
  Cell(bool truth) : value(truth) {}
  Cell(std::integral auto number) : value(static_cast<int64_t>(number)) {}
  Cell(double number) : value(number) {}
  Cell(const char* text) : value(std::string(text)) {}
  Cell(std::string_view text) : value(std::string(text)) {}
  Cell(std::string text) : value(std::move(text)) {}
  Cell(std::vector<std::string> list) : value(std::move(list)) {}
  template <class T>
  Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<std::string>> value;
};

// With U+FFFD for each byte that is not UTF-8, as JSON output has it.
std::string as_utf8(std::string text);

// As CSV has it: numbers in full.
std::string spell(const Cell& cell);

// In JSON, an array with an object a row.
struct Listing {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows = {};

  std::string render(Format format) const;
};

// Named values and listings. In JSON, an object.
class Report {
 public:
  Report& add(std::string name, Cell cell);
  Report& add(std::string name, Listing listing);

  std::string render(Format format) const;

 private:
  std::vector<std::pair<std::string, std::variant<Cell, Listing>>> parts_;
};

}  // namespace pyhip_aot::tools
