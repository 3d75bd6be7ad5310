#include "tools/support/files.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>

#include "tools/support/report.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 16;
constexpr int kMaxLinks = 40;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

[[noreturn]] void fail_io(std::string_view action, const fs::path& path, int error) {
  throw Error(PYHIP_AOT_IO_ERROR, sprint("cannot {} {}: {}", action, shown(path),
                                         std::generic_category().message(error)));
}

void make_folders(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) fail_io("make the folder", folder, error.value());
}

int write_all(int file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = write(file, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) contents.remove_prefix(written);
  }
  return 0;
}

std::optional<std::string> convert(std::string text, const char* from, const char* to) {
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) return std::nullopt;
  std::string result(text.size() * 2, '\0');
  char* in = text.data();
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  const bool converted =
      iconv(converter, &in, &in_left, &out, &out_left) != static_cast<size_t>(-1);
  iconv_close(converter);
  if (!converted) return std::nullopt;
  result.resize(result.size() - out_left);
  return result;
}

// No other text has a zero byte.
const char* kind_of_utf16(std::string_view raw) {
  if (raw.starts_with("\xFF\xFE") || (raw.size() > 1 && raw[1] == '\0')) return "UTF-16LE";
  if (raw.starts_with("\xFE\xFF") || (raw.size() > 1 && raw[0] == '\0')) return "UTF-16BE";
  return nullptr;
}

// Only root may give a file away, but anyone may keep its group if they are in it.
int copy_owner_and_mode(const struct stat& old, int file) {
  [[maybe_unused]] const bool is_kept = fchown(file, old.st_uid, old.st_gid) == 0 ||
                                        fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
  return fchmod(file, old.st_mode & ALLPERMS) == 0 ? 0 : errno;
}

}  // namespace

std::string read_file(const fs::path& path, uint64_t max_bytes) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail_io("read", path, errno);
  std::string contents;
  // A pipe has no size, so reading goes on to the end.
  for (uint64_t known = status.st_size; known <= max_bytes; known = contents.size()) {
    const size_t had = contents.size();
    const size_t wanted = had == 0 ? known + 1 : kChunkBytes;
    contents.resize(had + wanted);
    const size_t got = std::fread(&contents[had], 1, wanted, file.get());
    contents.resize(had + got);
    if (std::ferror(file.get()) != 0) fail_io("read", path, errno);
    if (got < wanted && contents.size() <= max_bytes) return contents;
  }
  refuse("{} is larger than the limit of {} MiB", shown(path), max_bytes >> 20);
}

StoredText::StoredText(std::string_view bytes, const fs::path& path) : utf16(kind_of_utf16(bytes)) {
  if (std::max(std::ranges::count(bytes, '\n'), std::ranges::count(bytes, '\r')) > kMaxLines)
    refuse("{} has more than the limit of {} lines", shown(path), kMaxLines);
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    refuse("{} is a spreadsheet or an archive; save it as CSV", shown(path));
  std::optional<std::string> decoded(bytes);
  if (utf16 != nullptr) decoded = convert(*std::move(decoded), utf16, "UTF-8");
  if (!decoded || decoded->find('\0') != std::string::npos) refuse("{} is not text", shown(path));
  text = *std::move(decoded);

  size_t start = 0;
  while (std::string_view(text).substr(start).starts_with(kByteOrderMark))
    start += kByteOrderMark.size();
  has_mark = start > 0;
  text.erase(0, start);
  while (text.ends_with('\x1A')) text.pop_back();  // the end-of-file mark of DOS
}

std::string StoredText::encode(std::string_view other) const {
  std::string bytes(has_mark ? kByteOrderMark : "");
  bytes += other;
  if (utf16 == nullptr) return bytes;
  std::optional<std::string> encoded = convert(std::move(bytes), "UTF-8", utf16);
  if (!encoded) refuse("the text cannot be written as {}", utf16);
  return *std::move(encoded);
}

std::string read_text_file(const fs::path& path, uint64_t max_bytes) {
  const StoredText stored(read_file(path, max_bytes), path);
  const std::string_view raw = stored.text;
  std::string text;
  text.reserve(raw.size());
  for (size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\r' || raw.substr(i, 2) != "\r\n") text += raw[i] == '\r' ? '\n' : raw[i];
  }
  const bool is_ascii = std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; });
  return is_ascii ? text : as_utf8(std::move(text));
}

fs::path real_path(const fs::path& path) {
  fs::path real = fs::absolute(path);
  for (int links = 0; fs::is_symlink(real); ++links) {
    if (links == kMaxLinks) fail_io("follow", path, ELOOP);
    real = real.parent_path() / fs::read_symlink(real);
  }
  return fs::weakly_canonical(real);
}

StagedFile::StagedFile(const fs::path& path, std::string_view contents) : path_(path) {
  make_folders(path.parent_path());
  destination_ = real_path(path);
  temporary_ = sprint("{}.{}.tmp", destination_.string(), getpid());
  const int file = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) fail_io("write", path, errno);
  struct stat old = {};
  int error = stat(path.c_str(), &old) == 0 ? copy_owner_and_mode(old, file) : 0;
  if (error == 0) error = write_all(file, contents);
  if (error == 0 && fsync(file) != 0) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  if (error != 0) {
    unlink(temporary_.c_str());
    fail_io("write", path, error);
  }
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void StagedFile::put_in_place() {
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail_io("write", path_, errno);
  temporary_.clear();
}

void write_file(const fs::path& path, std::string_view contents) {
  struct stat old = {};
  if (stat(path.c_str(), &old) != 0 || S_ISREG(old.st_mode))
    return StagedFile(path, contents).put_in_place();
  // Such as /dev/stdout, which a rename would replace.
  const int stream = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const int error = stream < 0 ? errno : write_all(stream, contents);
  if (stream >= 0) close(stream);
  if (error != 0) fail_io("write", path, error);
}

bool update_file(const fs::path& path, std::string_view contents) {
  std::error_code ignored;
  if (fs::file_size(path, ignored) == contents.size() && read_file(path) == contents) return false;
  write_file(path, contents);
  return true;
}

std::string shown(const fs::path& path) {
  std::error_code ignored;
  const fs::path relative = path.lexically_relative(fs::current_path(ignored));
  const bool is_inside = path.is_absolute() && !relative.empty() && *relative.begin() != "..";
  return (is_inside ? relative : path).string();
}

FolderLock::FolderLock(const fs::path& folder) {
  make_folders(folder);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) fail_io("lock", folder, errno);
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (const int error = errno; error != EINTR) {
      close(descriptor_);
      fail_io("lock", folder, error);
    }
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace pyhip_aot::tools
