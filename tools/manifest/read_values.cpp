// Expressions, requirements and names.
#include <algorithm>
#include <cctype>

#include "runtime/symbols.h"
#include "tools/manifest/readers.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

Expression expression(const TomlValue& value) {
  if (value.kind != TomlValue::Kind::kString && value.kind != TomlValue::Kind::kInteger &&
      value.kind != TomlValue::Kind::kBoolean) {
    value.refuse("expected an expression: a whole number or a string");
  }
  return {value.spelling, value.where};
}

Expression expression_or(const TomlRecord& record, std::string_view key, const char* otherwise) {
  return record.find(key) != nullptr ? expression(record.at(key)) : Expression{otherwise};
}

std::vector<Expression> expressions(const TomlValue& list, size_t least, size_t most) {
  if (list.array().size() < least || list.array().size() > most) {
    list.refuse(least == most ? sprint("expected {}", counted(static_cast<int64_t>(least), "value"))
                              : sprint("expected from {} to {} values", least, most));
  }
  std::vector<Expression> result;
  for (const TomlValue& item : list.array()) result.push_back(expression(item));
  return result;
}

Lets named_expressions(const TomlRecord& record, std::string_view key) {
  Lets lets;
  for (const auto& [name, value] : record.table(key)) lets.push_back({name, expression(value)});
  return lets;
}

std::vector<Requirement> requirements(const TomlRecord& record, std::string_view key) {
  std::vector<Requirement> result;
  for (const TomlValue& item : record.array(key)) {
    if (item.kind == TomlValue::Kind::kTable) {
      const TomlRecord parts(item, {"that", "otherwise"});
      result.push_back({expression(parts.at("that")), parts.at("otherwise").string()});
    } else if (item.kind == TomlValue::Kind::kArray) {
      if (item.items.size() != 2) item.refuse("expected a condition and its message");
      result.push_back({expression(item.items[0]), item.items[1].string()});
    } else {
      result.push_back({expression(item), "it requires " + item.string()});
    }
  }
  return result;
}

std::vector<Choice> choices(const TomlValue& list) {
  std::vector<Choice> result;
  for (const TomlValue& item : list.array()) {
    const int64_t value =
        item.kind == TomlValue::Kind::kInteger
            ? item.integer()
            : runtime::symbol(is_symbol(item.string()) ? item.string() : item.name());
    if (contains(result, Choice{item.spelling, value})) item.refuse("this value is listed twice");
    result.push_back({item.spelling, value});
  }
  if (result.empty()) list.refuse("list at least one value");
  return result;
}

std::optional<Expression> optional_expression(const TomlRecord& record, std::string_view key) {
  if (record.find(key) == nullptr) return std::nullopt;
  return expression(record.at(key));
}

std::vector<Expression> needed_names(const TomlRecord& record) {
  std::vector<Expression> names;
  for (const TomlValue& name : record.array("needs")) names.push_back({name.name(), name.where});
  return names;
}

std::string code_word(const TomlValue& value, std::string_view others) {
  const std::string& word = value.string();
  const auto is_allowed = [&](unsigned char c) {
    return std::isalnum(c) != 0 || contains(others, static_cast<char>(c));
  };
  if (word.empty() || !std::ranges::all_of(word, is_allowed) || word.starts_with('/') ||
      word.find("..") != word.npos) {
    value.refuse(
        sprint("\"{}\" must be relative, and use only letters, digits and {}", word, others));
  }
  return word;
}

}  // namespace pyhip_aot::tools
