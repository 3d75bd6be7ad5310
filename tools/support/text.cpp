#define FMT_HEADER_ONLY  // so that the tool runs where fmt is not installed
#include "tools/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>

namespace pyhip_aot::tools {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr int64_t kMaxFaultsShown = 1000;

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

bool write_text(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size();
}

}  // namespace

std::string vsprint(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void print_line(std::string_view line) {
  if (write_text(stdout, line) && write_text(stdout, "\n") && std::fflush(stdout) == 0) return;
  throw Error(PYHIP_AOT_IO_ERROR,
              "cannot write the output: " + std::generic_category().message(errno));
}

// In one piece, since threads and other processes share the stream.
void print_note(std::string_view line) { write_text(stderr, std::string(line) + "\n"); }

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
  if (faults_.empty()) return;
  const int64_t count = std::min(std::ssize(faults_), kMaxFaultsShown);
  std::string message = join({faults_.begin(), faults_.begin() + count}, "\n");
  if (count < std::ssize(faults_)) message += sprint("\nand {} more", faults_.size() - count);
  throw Error(PYHIP_AOT_INVALID_ARGUMENT, message);
}

}  // namespace pyhip_aot::tools
