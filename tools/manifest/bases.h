// Kernels, variants and steps that take keys from one another, through `like` and `extends`.
#pragma once

#include <span>

#include "tools/manifest/toml_table.h"

namespace pyhip_aot::tools {

class Bases {
 public:
  // Entries that exist only to be extended.
  void add(const std::vector<TomlEntry>& entries);

  // Each entry with the keys that it takes from bases, or from the entries above it.
  std::vector<TomlEntry> resolve(std::vector<TomlEntry> entries) const;

 private:
  void resolve(TomlValue& own, std::span<const TomlEntry> above) const;
  const TomlValue& find(const TomlValue& name, std::span<const TomlEntry> above) const;

  std::vector<TomlEntry> bases_;
};

}  // namespace pyhip_aot::tools
