#include "tools/manifest/toml_table.h"

#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Kind = TomlValue::Kind;

const TomlValue kNothing = {};

constexpr uint64_t kMaxTomlBytes = uint64_t{1} << 20;
constexpr size_t kMaxTomlItems = 4096;
constexpr int kMaxTomlDepth = 32;
constexpr int64_t kMaxDotsInALine = 256;

// toml++ limits the nesting of brackets, but recurses through a key such as a.b.c however long.
void refuse_long_keys(std::string_view text, const fs::path& file) {
  int line = 1;
  int64_t dots = 0;
  for (const char letter : text) {
    if (letter == '\n') std::tie(line, dots) = std::pair(line + 1, 0);
    if (letter == '.' && ++dots > kMaxDotsInALine)
      refuse("{}:{}: the line has more than the limit of {} dots", shown(file), line,
             kMaxDotsInALine);
  }
}

TomlValue copy(const toml::node& node, const std::string& file, int depth = 0) {
  TomlValue value;
  value.where = sprint("{}:{}", file, node.source().begin.line);
  if (depth > kMaxTomlDepth) value.refuse(sprint("values nest at most {} deep", kMaxTomlDepth));
  const auto set = [&value](Kind kind, std::string spelling) {
    value.kind = kind;
    value.spelling = std::move(spelling);
  };
  if (const toml::table* table = node.as_table()) {
    std::vector<std::pair<const toml::key*, const toml::node*>> written;
    for (const auto& [key, child] : *table) written.emplace_back(&key, &child);
    std::sort(written.begin(), written.end(), [](const auto& a, const auto& b) {
      return a.first->source().begin < b.first->source().begin;
    });
    for (const auto& [key, child] : written) {
      value.entries.push_back({std::string(key->str()), copy(*child, file, depth + 1)});
    }
  } else if (const toml::array* array = node.as_array()) {
    value.kind = Kind::kArray;
    for (const toml::node& item : *array) value.items.push_back(copy(item, file, depth + 1));
  } else if (const auto* string = node.as_string()) {
    set(Kind::kString, string->get());
  } else if (const auto* integer = node.as_integer()) {
    set(Kind::kInteger, std::to_string(integer->get()));
  } else if (const auto* real = node.as_floating_point()) {
    set(Kind::kReal, sprint("{}", real->get()));
  } else if (const auto* boolean = node.as_boolean()) {
    set(Kind::kBoolean, boolean->get() ? "1" : "0");
  } else {
    value.refuse("dates and times mean nothing here");
  }
  if (value.entries.size() + value.items.size() > kMaxTomlItems)
    value.refuse(sprint("a table or a list has at most {} entries", kMaxTomlItems));
  return value;
}

void require_plain(const TomlValue& value, const std::string& name) {
  if (is_plain_name(name)) return;
  value.refuse(
      sprint("\"{}\" is not a name: use up to 64 lower-case letters, digits and single "
             "underscores, starting with a letter",
             name));
}

}  // namespace

TomlValue read_toml(const fs::path& file) {
  const std::string text = read_text_file(file, kMaxTomlBytes);
  refuse_long_keys(text, file);
  try {
    return copy(toml::parse(text), shown(file));
  } catch (const toml::parse_error& error) {
    refuse("{}:{}: {}", shown(file), error.source().begin.line, error.description());
  }
}

void TomlValue::refuse(std::string_view why) const { tools::refuse("{}: {}", where, why); }

void TomlValue::expect(Kind wanted, std::string_view what) const {
  if (kind != wanted) refuse(sprint("expected {}", what));
}

const std::string& TomlValue::string() const {
  expect(Kind::kString, "a string");
  return spelling;
}

const std::string& TomlValue::name() const {
  require_plain(*this, string());
  return spelling;
}

int64_t TomlValue::integer() const {
  expect(Kind::kInteger, "a whole number");
  return std::stoll(spelling);
}

double TomlValue::real() const {
  if (kind != Kind::kInteger) expect(Kind::kReal, "a number");
  return parse_real(spelling).value_or(0);
}

bool TomlValue::boolean() const {
  expect(Kind::kBoolean, "true or false");
  return spelling == "1";
}

const std::vector<TomlValue>& TomlValue::array() const {
  expect(Kind::kArray, "a list");
  return items;
}

const std::vector<TomlEntry>& TomlValue::table() const {
  expect(Kind::kTable, "a table");
  for (const TomlEntry& entry : entries) require_plain(entry.value, entry.name);
  return entries;
}

TomlRecord::TomlRecord(const TomlValue& value, std::initializer_list<std::string_view> keys)
    : value_(value) {
  for (const TomlEntry& entry : value.table()) {
    if (contains(keys, entry.name)) continue;
    entry.value.refuse(sprint("unknown key {} (the keys here are {})", entry.name,
                              join(std::vector<std::string>(keys.begin(), keys.end()))));
  }
}

const TomlValue* TomlRecord::find(std::string_view key) const {
  const TomlEntry* entry = find_named(value_.entries, key);
  return entry != nullptr ? &entry->value : nullptr;
}

const TomlValue& TomlRecord::at(std::string_view key) const {
  const TomlValue* value = find(key);
  if (value == nullptr) value_.refuse(sprint("the key {} is missing", key));
  return *value;
}

const std::vector<TomlValue>& TomlRecord::array(std::string_view key) const {
  return find(key) != nullptr ? at(key).array() : kNothing.items;
}

const std::vector<TomlEntry>& TomlRecord::table(std::string_view key) const {
  return find(key) != nullptr ? at(key).table() : kNothing.entries;
}

std::vector<std::string> TomlRecord::strings(std::string_view key) const {
  std::vector<std::string> strings;
  for (const TomlValue& item : array(key)) strings.push_back(item.string());
  return strings;
}

std::string TomlRecord::string(std::string_view key, std::string_view otherwise) const {
  return find(key) != nullptr ? at(key).string() : std::string(otherwise);
}

int64_t TomlRecord::integer(std::string_view key, int64_t otherwise) const {
  return find(key) != nullptr ? at(key).integer() : otherwise;
}

bool TomlRecord::flag(std::string_view key) const {
  return find(key) != nullptr && at(key).boolean();
}

}  // namespace pyhip_aot::tools
