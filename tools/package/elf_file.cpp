#include "tools/package/elf_file.h"

#include "runtime/package/layout.h"

namespace pyhip_aot::tools {

ElfFile::ElfFile(std::string_view bytes) : bytes_(bytes), header_() {
  if (!bytes.starts_with(ELFMAG "\2\1")) refuse("it is not a 64-bit little-endian ELF file");
  header_ = read_at<Elf64_Ehdr>(bytes, 0);
  const std::string_view table =
      slice_of(bytes, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
  for (size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Shdr)) {
    sections_.push_back(read_at<Elf64_Shdr>(table, offset));
  }
}

const Elf64_Shdr& ElfFile::section_at(uint32_t index) const {
  if (index >= sections_.size()) refuse("it names a section that it does not have");
  return sections_[index];
}

std::string_view ElfFile::contents(const Elf64_Shdr& section) const {
  return section.sh_type == SHT_NOBITS ? "" : slice_of(bytes_, section.sh_offset, section.sh_size);
}

std::string_view ElfFile::string_at(uint32_t table, uint32_t offset) const {
  const std::string_view strings = contents(section_at(table));
  const std::string_view rest = slice_of(strings, offset, strings.size() - offset);
  return rest.substr(0, rest.find('\0'));
}

const Elf64_Shdr* ElfFile::section(std::string_view name) const {
  for (const Elf64_Shdr& section : sections_) {
    if (string_at(header_.e_shstrndx, section.sh_name) == name) return &section;
  }
  return nullptr;
}

std::vector<std::string_view> ElfFile::section_names() const {
  std::vector<std::string_view> names;
  names.reserve(sections_.size());
  for (const Elf64_Shdr& section : sections_) {
    names.push_back(string_at(header_.e_shstrndx, section.sh_name));
  }
  return names;
}

std::string_view ElfFile::contents(std::string_view section_name) const {
  const Elf64_Shdr* found = section(section_name);
  return found != nullptr ? contents(*found) : "";
}

std::optional<ElfFile::Symbol> ElfFile::symbol(std::string_view name) const {
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    const std::string_view table = contents(section);
    for (uint32_t index = 0; index < table.size() / sizeof(Elf64_Sym); ++index) {
      const auto entry = read_at<Elf64_Sym>(table, index * sizeof(Elf64_Sym));
      if (entry.st_shndx != SHN_UNDEF && string_at(section.sh_link, entry.st_name) == name) {
        return Symbol{index, entry};
      }
    }
  }
  return std::nullopt;
}

std::string_view ElfFile::contents(const Symbol& symbol) const {
  const Elf64_Shdr& section = section_at(symbol.entry.st_shndx);
  return slice_of(contents(section), symbol.entry.st_value - section.sh_addr, symbol.entry.st_size);
}

std::optional<std::string_view> ElfFile::note(std::string_view owner, uint32_t type) const {
  for (const Elf64_Shdr& section : sections_) {
    const std::string_view notes = section.sh_type == SHT_NOTE ? contents(section) : "";
    for (uint64_t at = 0; at < notes.size();) {
      const auto note = read_at<Elf64_Nhdr>(notes, at);
      const std::string_view name = slice_of(notes, at + sizeof(note), note.n_namesz);
      at += sizeof(note) + runtime::round_up(note.n_namesz, 4);
      if (note.n_type == type && name.substr(0, name.find('\0')) == owner) {
        return slice_of(notes, at, note.n_descsz);
      }
      at += runtime::round_up(note.n_descsz, 4);
    }
  }
  return std::nullopt;
}

}  // namespace pyhip_aot::tools
