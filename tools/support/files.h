// Files that are written whole or not at all, and locks that die with their holder.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace pyhip_aot::tools {

namespace fs = std::filesystem;

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string read_file(const fs::path& path, uint64_t max_bytes = UINT64_MAX);

inline constexpr uint64_t kMaxTextBytes = uint64_t{256} << 20;
inline constexpr int64_t kMaxLines = 2'000'000;

// As UTF-8 with \n line ends, from UTF-8 (with or without a BOM), UTF-16 or Latin-1.
std::string read_text_file(const fs::path& path, uint64_t max_bytes = kMaxTextBytes);

// Makes the folders above `path`, writes beside it, then renames.
void write_file(const fs::path& path, std::string_view contents);

// Leaves an equal file untouched, so that nothing is rebuilt for it. Returns whether it wrote.
bool update_file(const fs::path& path, std::string_view contents);

// Relative to the working folder if it lies inside it.
std::string shown(const fs::path& path);

// Excludes other processes that lock the same folder, which is made if it is missing.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace pyhip_aot::tools
