// A TOML table read strictly: a missing, mistyped or unknown key is an error with its file and
// line.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/support/files.h"

namespace pyhip_aot::tools {

struct TomlEntry;

// A plain copy of a TOML value, with tables in the order written.
struct TomlValue {
  enum class Kind : uint8_t { kString, kInteger, kReal, kBoolean, kArray, kTable };

  Kind kind = Kind::kTable;
  std::string where;
  std::string spelling;  // of anything but an array or a table
  std::vector<TomlValue> items;
  std::vector<TomlEntry> entries;

  [[noreturn]] void refuse(std::string_view why) const;
  const std::string& string() const;
  const std::string& name() const;  // a string that is_plain_name
  int64_t integer() const;
  double real() const;
  bool boolean() const;
  const std::vector<TomlValue>& array() const;
  std::span<const TomlValue> one_or_many() const {
    return kind == Kind::kArray ? std::span(items) : std::span(this, 1);
  }
  const std::vector<TomlEntry>& table() const;  // its keys are plain names

 private:
  void expect(Kind wanted, std::string_view what) const;
};

struct TomlEntry {
  std::string name;
  TomlValue value;
};

std::string read_toml_text(const fs::path& file);
TomlValue parse_toml(std::string_view text, const fs::path& file);

// A table with a fixed set of keys.
class TomlRecord {
 public:
  TomlRecord(const TomlValue& value, std::initializer_list<std::string_view> keys);

  const TomlValue* find(std::string_view key) const;
  const TomlValue& at(std::string_view key) const;

  // These are empty, or the default, where the key is absent.
  const std::vector<TomlValue>& array(std::string_view key) const;
  const std::vector<TomlEntry>& table(std::string_view key) const;
  std::vector<std::string> strings(std::string_view key) const;
  std::string string(std::string_view key, std::string_view otherwise = "") const;
  int64_t integer(std::string_view key, int64_t otherwise) const;
  bool flag(std::string_view key) const;

 private:
  const TomlValue& value_;
};

}  // namespace pyhip_aot::tools
