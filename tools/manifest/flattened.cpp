#include "tools/manifest/flattened.h"

#include <algorithm>

#include "tools/manifest/arguments.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

std::string spell_inline(const TomlValue& value) {
  std::vector<std::string> parts;
  switch (value.kind) {
    case TomlValue::Kind::kString:
      return sprint("{:?}", join(split(value.spelling, " \n"), " "));
    case TomlValue::Kind::kBoolean:
      return value.boolean() ? "true" : "false";
    case TomlValue::Kind::kArray:
      for (const TomlValue& item : value.items) parts.push_back(spell_inline(item));
      return sprint("[{}]", join(parts));
    case TomlValue::Kind::kTable:
      for (const auto& [name, item] : value.entries)
        parts.push_back(sprint("{} = {}", name, spell_inline(item)));
      return sprint("{{ {} }}", join(parts));
    default:
      return value.spelling;
  }
}

std::string line_from(const std::string& text, const TomlValue& origin) {
  constexpr std::string_view kFolder = "templates/";
  const size_t at = origin.where.rfind(kFolder);
  return sprint("{:<72}  # {}\n", text,
                origin.where.substr(at == std::string::npos ? 0 : at + kFolder.size()));
}

// A table's keys, and a list's items, may each be from another base, and so take a line each.
std::string spell_keys(const TomlValue& table) {
  std::string text;
  for (const auto& [name, value] : table.entries) {
    if (name == "steps") continue;
    const auto is_elsewhere = [&where = value.where](const TomlValue& item) {
      return item.where != where;
    };
    if (value.kind == TomlValue::Kind::kTable) {
      for (const auto& [key, item] : value.entries)
        text += line_from(sprint("{}.{} = {}", name, key, spell_inline(item)), item);
    } else if (std::ranges::any_of(value.items, is_elsewhere)) {
      text += name + " = [\n";
      for (const TomlValue& item : value.items)
        text += line_from(sprint("  {},", spell_inline(item)), item);
      text += "]\n";
    } else {
      text += line_from(sprint("{} = {}", name, spell_inline(value)), value);
    }
  }
  return text;
}

}  // namespace

std::string spell_flattened(const VariantSpec& variant) {
  std::string text = sprint("[variants.{}]\n{}", variant.name, spell_keys(variant.flattened));
  for (const TomlValue& step : find_named(variant.flattened.entries, "steps")->value.items)
    text += sprint("\n[[variants.{}.steps]]\n{}", variant.name, spell_keys(step));
  return text;
}

std::string spell_flattened(const KernelSpec& kernel) {
  TomlValue table = kernel.flattened;
  for (auto& [name, type] : find_named(table.entries, "arguments")->value.entries) {
    if (const ArgumentSpec* argument = find_named(kernel.arguments, name))
      type.spelling = spell_type(*argument);
  }
  return sprint("[kernels.{}]  # of {}\n{}", kernel.name, kernel.op, spell_keys(table));
}

}  // namespace pyhip_aot::tools
