#include "tools/manifest/bases.h"

#include <algorithm>
#include <optional>

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Bases that each extend the last one twice would otherwise double without end.
constexpr size_t kMostJoinedItems = 256;

std::optional<TomlValue> take_key(TomlValue& table, std::string_view name) {
  const auto key = std::ranges::find(table.entries, name, &TomlEntry::name);
  if (key == table.entries.end()) return std::nullopt;
  TomlValue value = std::move(key->value);
  table.entries.erase(key);
  return value;
}

// Own items come first in a list. A table keeps the base's order, with own values winning.
void join_with_base(TomlValue& own, const TomlValue& base) {
  if (own.kind != base.kind) return;
  own.items.insert(own.items.end(), base.items.begin(), base.items.end());
  if (own.items.size() > kMostJoinedItems) {
    own.refuse(sprint("with its bases' items, this list would pass {}", kMostJoinedItems));
  }
  std::vector<TomlEntry> entries = base.entries;
  for (TomlEntry& entry : entries) {
    if (std::optional<TomlValue> value = take_key(own, entry.name)) entry.value = std::move(*value);
  }
  own.entries.insert(own.entries.begin(), entries.begin(), entries.end());
}

void inherit(TomlValue& own, const TomlValue& base, bool joins) {
  for (const TomlEntry& key : base.table()) {
    const auto mine = std::ranges::find(own.entries, key.name, &TomlEntry::name);
    if (mine == own.entries.end()) {
      own.entries.push_back(key);
    } else if (joins) {
      join_with_base(mine->value, key.value);
    }
  }
}

}  // namespace

void Bases::add(const std::vector<TomlEntry>& entries) {
  for (TomlEntry entry : entries) {
    if (find_named(bases_, entry.name) != nullptr) entry.value.refuse("this base is defined twice");
    resolve(entry.value, {});
    bases_.push_back(std::move(entry));
  }
}

std::vector<TomlEntry> Bases::resolve(std::vector<TomlEntry> entries) const {
  for (size_t i = 0; i < entries.size(); ++i) resolve(entries[i].value, {entries.data(), i});
  return entries;
}

void Bases::resolve(TomlValue& own, std::span<const TomlEntry> above) const {
  for (TomlEntry& key : own.entries) {
    if (key.name != "steps") continue;
    for (TomlValue& step : key.value.items) {
      resolve(step, {});
      // Steps within steps would multiply with each base.
      if (find_named(step.entries, "steps") != nullptr) step.refuse("a step has no steps");
    }
  }
  if (const std::optional<TomlValue> name = take_key(own, "like")) {
    inherit(own, find(*name, above), /*joins=*/false);
  }
  if (const std::optional<TomlValue> names = take_key(own, "extends")) {
    for (const TomlValue& name : names->one_or_many())
      inherit(own, find(name, above), /*joins=*/true);
  }
}

const TomlValue& Bases::find(const TomlValue& name, std::span<const TomlEntry> above) const {
  const TomlEntry* found = find_named(bases_, name.name());
  if (found == nullptr) found = find_named(above, name.name());
  if (found == nullptr) name.refuse("this names neither a base nor an entry above it in the file");
  return found->value;
}

}  // namespace pyhip_aot::tools
