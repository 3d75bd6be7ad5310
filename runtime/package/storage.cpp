#include "runtime/package/storage.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "runtime/error.h"

namespace pyhip_aot::runtime {

// Without O_NONBLOCK, opening a pipe would wait for ever.
Storage::Storage(std::string path)
    : name_(std::move(path)), file_(open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status = {};
  if (*file_ < 0 || fstat(*file_, &status) != 0) fail_to_read(errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(EISDIR);
  size_ = status.st_size;
}

Storage::Storage(Bytes memory)
    : name_("the package in memory"), file_(-1), memory_(memory), size_(memory.size()) {}

Buffer Storage::read(uint64_t offset, size_t count) const {
  offset = std::min(offset, size_);
  count = std::min(count, size_ - offset);
  Buffer buffer(count);
  if (*file_ < 0) {
    std::ranges::copy(memory_.subspan(offset, count), buffer.data());
    return buffer;
  }
  size_t done = 0;
  while (done < count) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(*file_, buffer.data() + done, count - done, static_cast<off_t>(offset + done)));
    if (got < 0) fail_to_read(errno);
    if (got == 0) break;
    done += got;
  }
  buffer.shorten(done);
  return buffer;
}

void Storage::fail_to_read(int error) const {
  fail(PYHIP_AOT_IO_ERROR, "cannot read ", name_, ": ", std::generic_category().message(error),
       "; give the path of a .pkg file made by `pyhip-aot build`");
}

}  // namespace pyhip_aot::runtime
