// What the readers of files with one shape a line have in common.
#pragma once

#include <functional>

#include "tools/import/formats.h"
#include "tools/support/csv.h"

namespace pyhip_aot::tools {

using Words = std::vector<std::string>;

// Visits each line that is not blank, trimmed and with its number.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  for (int number = 1; !text.empty(); ++number) {
    if (const std::string_view line = trim(take_line(text)); !line.empty()) visit(number, line);
  }
}

inline int64_t size_from(std::string_view text, std::string_view what) {
  const std::optional<int64_t> size = parse_integer(text);
  if (!size) refuse("{} is \"{}\", not a whole number", what, text);
  return *size;
}

// Adds what `read` gives, or else its error to the faults.
inline void add_line(Source& source, int line, const std::function<Wanted()>& read) {
  source.faults.attempt(source.where(line), [&] {
    Wanted wanted = read();
    wanted.where = source.where(line);
    source.file.wanted.push_back(std::move(wanted));
  });
}

}  // namespace pyhip_aot::tools
