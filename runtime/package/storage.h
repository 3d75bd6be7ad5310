// Where a package's bytes lie: in a file, or in the caller's memory. A file is read, never mapped,
// because `cp` over a mapped file changes bytes that were verified, and kills with SIGBUS.
#pragma once

#include <memory>
#include <string>

#include "runtime/descriptor.h"
#include "runtime/package/layout.h"

namespace pyhip_aot::runtime {

// Memory that is not cleared first, so that a size that a frame only claims touches no page.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size)
      : data_(std::make_unique_for_overwrite<std::byte[]>(size)), size_(size) {}

  std::byte* data() { return data_.get(); }
  Bytes bytes() const { return {data_.get(), size_}; }
  void shorten(size_t size) { size_ = size; }

 private:
  std::unique_ptr<std::byte[]> data_;
  size_t size_ = 0;
};

class Storage {
 public:
  explicit Storage(std::string path);
  explicit Storage(Bytes memory);

  const std::string& name() const { return name_; }  // what messages call the package
  uint64_t size() const { return size_; }            // when it was opened

  // Fewer than `count` bytes if it now ends sooner.
  Buffer read(uint64_t offset, size_t count) const;

 private:
  [[noreturn]] void fail_to_read(int error) const;

  std::string name_;
  Descriptor file_;
  Bytes memory_;
  uint64_t size_ = 0;
};

}  // namespace pyhip_aot::runtime
