// Reads a 64-bit little-endian ELF file. Whatever points outside it is an error, never a crash.
#pragma once

#include <elf.h>

#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/support/text.h"

namespace pyhip_aot::tools {

inline std::string_view slice_of(std::string_view bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse("it is truncated or malformed");
  return bytes.substr(offset, size);
}

template <class T>
T read_at(std::string_view bytes, uint64_t offset) {
  T value = {};
  slice_of(bytes, offset, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
  return value;
}

class ElfFile {
 public:
  explicit ElfFile(std::string_view bytes);

  const Elf64_Ehdr& header() const { return header_; }
  const Elf64_Shdr* section(std::string_view name) const;          // or null
  std::string_view contents(std::string_view section_name) const;  // or nothing
  std::vector<std::string_view> section_names() const;

  struct Symbol {
    uint32_t index;
    Elf64_Sym entry;
  };
  std::optional<Symbol> symbol(std::string_view name) const;  // a defined one
  std::string_view contents(const Symbol& symbol) const;

  std::optional<std::string_view> note(std::string_view owner, uint32_t type) const;

 private:
  std::string_view contents(const Elf64_Shdr& section) const;
  const Elf64_Shdr& section_at(uint32_t index) const;
  std::string_view string_at(uint32_t table, uint32_t offset) const;

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace pyhip_aot::tools
