// Strings and errors for the tools.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/error.h"

namespace pyhip_aot::tools {

using runtime::Error;

// A command line that makes no sense. The program exits with 2, and with 1 for any other Error.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& message) : Error(PYHIP_AOT_INVALID_ARGUMENT, message) {}
};

// fmt::format, with fmt's body compiled in one file and not in each.
std::string vsprint(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string sprint(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return vsprint(pattern, fmt::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw Error(PYHIP_AOT_INVALID_ARGUMENT, vsprint(pattern, fmt::make_format_args(arguments...)));
}

void print_line(std::string_view line);  // a result, on standard output
void print_note(std::string_view line);  // progress or a warning, on standard error

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::vector<std::string> split(std::string_view text, std::string_view separators);  // no empties
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);
std::string counted(int64_t count, std::string_view noun);  // "1 row", "2 rows"

// Lower-case letters, digits and single underscores: safe as code, a shell word and a file name.
bool is_plain_name(std::string_view text);
// The same, or one such as 128x4 that starts with a digit but cannot be read as a number.
bool is_symbol(std::string_view text);

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
  for (const auto& element : range) {
    if (element == value) return true;
  }
  return false;
}

// The element whose `name` is `name`, or null.
template <class Range>
auto find_named(Range& range, std::string_view name) -> decltype(&*range.begin()) {
  for (auto& element : range) {
    if (element.name == name) return &element;
  }
  return nullptr;
}

template <class Range>
std::string names_of(const Range& range) {
  std::string names;
  for (const auto& element : range) runtime::append_listed(names, element.name);
  return names.empty() ? "none" : names;
}

// Gathers faults, so that one run reports them all.
class Faults {
 public:
  void add(std::string fault) { faults_.push_back(std::move(fault)); }
  const std::vector<std::string>& all() const { return faults_; }
  void throw_if_any() const;

  // Runs `body`, and keeps its error, led by `where`, if it has one.
  template <class Body>
  void attempt(const std::string& where, Body body) {
    try {
      body();
    } catch (const Error& error) {
      add(where.empty() ? error.what() : where + ": " + error.what());
    }
  }

 private:
  std::vector<std::string> faults_;
};

}  // namespace pyhip_aot::tools
