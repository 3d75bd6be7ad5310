#include "runtime/select/miss_log.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "runtime/error.h"
#include "runtime/package/layout.h"

namespace pyhip_aot::runtime {
namespace {

constexpr std::string_view kFullLine =
    "# full: later misses are lost; import and remove this log\n";
// A bare line feed could make a cut line look whole, with cus=30 for 304.
constexpr std::string_view kEndOfCutLine = "<cut>\n";

// Keeps other processes out, unless one holds on for so long that it may have been stopped.
class LogLock {
 public:
  explicit LogLock(int file) : file_(file) {
    constexpr int kTries = 100;
    constexpr int kPauseUs = 50;
    for (int i = 0; i < kTries && !set(F_WRLCK) && (errno == EAGAIN || errno == EACCES); ++i)
      usleep(kPauseUs);
  }
  LogLock(const LogLock&) = delete;
  LogLock& operator=(const LogLock&) = delete;
  ~LogLock() { set(F_UNLCK); }

 private:
  bool set(int16_t type) const {
    const struct flock whole_file = {.l_type = type, .l_whence = SEEK_SET};
    return fcntl(file_, F_SETLK, &whole_file) == 0;
  }

  int file_;
};

// A write past this raises SIGXFSZ, which kills.
uint64_t file_size_limit() {
  struct rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

// Opened like this, a pipe neither waits for a reader nor raises SIGPIPE when it has none.
MissLog::MissLog(const char* path, uint64_t max_bytes)
    : file_(open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666)),
      max_bytes_(max_bytes) {
  if (*file_ >= 0) return;
  fail(PYHIP_AOT_IO_ERROR, "cannot write the miss log ", path, ": ",
       std::generic_category().message(errno), "; name a file in a writable folder");
}

void MissLog::append(const std::string& line) {
  const LogLock lock(*file_);
  struct stat status = {};
  if (fstat(*file_, &status) != 0) return;
  const uint64_t size = S_ISREG(status.st_mode) ? status.st_size : 0;
  const std::string_view start = catch_up(size) ? kEndOfCutLine : "";
  if (!is_new(line)) return;
  const uint64_t cap = std::min(max_bytes_, file_size_limit());
  const uint64_t size_when_full = size + start.size() + kFullLine.size();
  if (size_when_full + line.size() <= cap) {
    write_out(concat(start, line));
  } else if (size_when_full <= cap && is_new(kFullLine)) {
    write_out(concat(start, kFullLine));
  }
}

bool MissLog::catch_up(uint64_t size) {
  uint64_t offset = bytes_read_;
  if (offset > size) offset = 0;  // it was emptied
  std::array<char, 8192> chunk;   // NOLINT(*-member-init)
  while (offset < size) {
    const ssize_t got = pread(*file_, chunk.data(), chunk.size(), static_cast<off_t>(offset));
    std::string_view text(chunk.data(), std::max<ssize_t>(got, 0));
    if (text.find('\n') == text.npos) {
      if (text.size() < chunk.size()) break;
      offset += text.size();  // no line of ours is this long
    }
    for (size_t length = 0; (length = text.find('\n') + 1) != 0; text.remove_prefix(length)) {
      is_new(text.substr(0, length));
      offset += length;
    }
  }
  bytes_read_ = offset;
  return offset < size;
}

bool MissLog::is_new(std::string_view line) {
  return lines_.add(checksum(std::as_bytes(std::span(line)))) || lines_.is_full();
}

// One write keeps a line whole among those of other threads.
void MissLog::write_out(std::string_view text) const {
  [[maybe_unused]] const ssize_t written = write(*file_, text.data(), text.size());
}

}  // namespace pyhip_aot::runtime
