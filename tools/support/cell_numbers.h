// Numbers as spreadsheets and other locales spell them: 4096.0, 4 096, 1.614,5 or 1.6e+01.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pyhip_aot::tools {

// Whether it has at least one reading as a number.
bool is_numeric(std::string_view cell);

// Nothing for an empty cell. These refuse, naming `column`, one that is no such number or could be
// two. The `separator` of the file's cells hints at its decimal mark.
std::optional<int64_t> integer_in_cell(std::string_view cell, std::string_view column,
                                       char separator);
std::optional<double> real_in_cell(std::string_view cell, std::string_view column, char separator);

}  // namespace pyhip_aot::tools
