#define FMT_HEADER_ONLY  // so that the tool runs where fmt is not installed
#include "tools/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdio>

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxNameLength = 64;

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value = 0;
  const std::from_chars_result result = std::from_chars(text.begin(), text.end(), value);
  if (result.ec != std::errc() || result.ptr != text.end()) return std::nullopt;
  return value;
}

std::string mapped(std::string_view text, int (*map)(int)) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(map(static_cast<unsigned char>(letter)));
  return result;
}

void write_line(std::FILE* stream, std::string_view line) {
  const std::string whole = std::string(line) + "\n";
  std::fwrite(whole.data(), 1, whole.size(), stream);
  std::fflush(stream);
}

}  // namespace

std::string vsprint(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void print_line(std::string_view line) { write_line(stdout, line); }
void print_note(std::string_view line) { write_line(stderr, line); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lower(std::string_view text) { return mapped(text, std::tolower); }
std::string upper(std::string_view text) { return mapped(text, std::toupper); }

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != text.npos;) {
    parts.emplace_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += parts.back().size();
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(text); }
std::optional<double> parse_real(std::string_view text) { return parse_number<double>(text); }

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_plain_name(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameLength && text[0] >= 'a' && text[0] <= 'z' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == text.npos &&
         text.find("__") == text.npos;
}

bool is_symbol(std::string_view text) {
  if (is_plain_name(text)) return true;
  return text.find_first_not_of("0123456789e_") != text.npos && is_plain_name(sprint("s{}", text));
}

void Faults::throw_if_any() const {
  if (!faults_.empty()) throw Error(PYHIP_AOT_INVALID_ARGUMENT, join(faults_, "\n"));
}

}  // namespace pyhip_aot::tools
