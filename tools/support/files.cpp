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

#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr size_t kChunkBytes = size_t{1} << 16;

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

std::optional<std::string> to_utf8(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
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

const char* encoding_of(std::string_view raw) {
  if (raw.starts_with("\xFF\xFE") || (raw.size() > 1 && raw[1] == '\0')) return "UTF-16LE";
  if (raw.starts_with("\xFE\xFF") || (raw.size() > 1 && raw[0] == '\0')) return "UTF-16BE";
  return "UTF-8";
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

std::string read_text_file(const fs::path& path, uint64_t max_bytes) {
  const std::string raw = read_file(path, max_bytes);
  if (std::max(std::ranges::count(raw, '\n'), std::ranges::count(raw, '\r')) > kMaxLines)
    refuse("{} has more than the limit of {} lines", shown(path), kMaxLines);
  if (raw.starts_with("PK\3\4") || raw.starts_with("\xD0\xCF\x11\xE0")) {
    refuse("{} is a spreadsheet or an archive; save it as CSV", shown(path));
  }
  std::optional<std::string> decoded = to_utf8(raw, encoding_of(raw));
  if (!decoded) decoded = to_utf8(raw, "ISO-8859-1");
  if (!decoded || decoded->find('\0') != std::string::npos) refuse("{} is not text", shown(path));

  std::string_view rest = *decoded;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  while (rest.ends_with('\x1A')) rest.remove_suffix(1);  // the end-of-file mark of DOS
  if (rest.find('\r') == rest.npos) return std::string(rest);
  std::string text;
  text.reserve(rest.size());
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i, 2) != "\r\n") text += rest[i] == '\r' ? '\n' : rest[i];
  }
  return text;
}

void write_file(const fs::path& path, std::string_view contents) {
  make_folders(path.parent_path());
  struct stat old = {};
  const bool existed = stat(path.c_str(), &old) == 0;
  if (existed && !S_ISREG(old.st_mode)) {  // such as /dev/stdout, which a rename would replace
    const int stream = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    const int error = stream < 0 ? errno : write_all(stream, contents);
    if (stream >= 0) close(stream);
    if (error != 0) fail_io("write", path, error);
    return;
  }
  const fs::path destination = existed ? fs::canonical(path) : path;
  const fs::path temporary = sprint("{}.{}.tmp", destination.string(), getpid());
  const int file = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0) fail_io("write", path, errno);
  int error = write_all(file, contents);
  if (error == 0 && existed && fchmod(file, old.st_mode & ALLPERMS) != 0) error = errno;
  if (error == 0 && existed && fsync(file) != 0) error = errno;
  if (close(file) != 0 && error == 0) error = errno;
  if (error == 0 && std::rename(temporary.c_str(), destination.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(temporary.c_str());
    fail_io("write", path, error);
  }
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
