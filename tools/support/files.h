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

// A text file's bytes, in no particular encoding. Only UTF-16 is converted, to UTF-8.
struct StoredText {
  StoredText(std::string_view bytes, const fs::path& path);  // refuses what is not text

  // The bytes that store `other` in the same form.
  std::string encode(std::string_view other) const;

  std::string text;  // without a byte order mark
  bool has_mark = false;
  const char* utf16 = nullptr;  // its name, with the byte order, if the file is in it
};

// For text that is never written back: UTF-8, with \n line ends and U+FFFD for any stray byte.
std::string read_text_file(const fs::path& path, uint64_t max_bytes = kMaxTextBytes);

// Where `path` leads, through any links, whether or not a file is there.
fs::path real_path(const fs::path& path);

// A file's next contents, safe on the disk beside it, with its owner and permissions.
class StagedFile {
 public:
  StagedFile(const fs::path& path, std::string_view contents);  // makes the folders above `path`
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void put_in_place();

 private:
  fs::path path_;
  fs::path destination_;
  fs::path temporary_;
};

// Stages the file and puts it in place.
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
