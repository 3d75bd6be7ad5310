// A package file or buffer, with its verified directory, and each index once it is asked for.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "format_generated.h"
#include "runtime/package/layout.h"

namespace pyhip_aot::runtime {

inline std::string_view view(const flatbuffers::String* text) {
  return {text->c_str(), text->size()};
}

// Whether code built for `target` runs on a device that reports `device_id`.
bool target_serves(std::string_view target, std::string_view device_id);

inline uint64_t stored_bytes(const format::Frame& frame) {
  return round_up(frame.packed_bytes(), kPackageAlignment);
}

// Memory that is not cleared first, so that a size that a frame only claims touches no page.
class Unpacked {
 public:
  Unpacked() = default;
  explicit Unpacked(size_t size)
      : data_(std::make_unique_for_overwrite<std::byte[]>(size)), size_(size) {}

  std::byte* data() { return data_.get(); }
  Bytes bytes() const { return {data_.get(), size_}; }

 private:
  std::unique_ptr<std::byte[]> data_;
  size_t size_ = 0;
};

class Package {
 public:
  using Entries = flatbuffers::Vector<flatbuffers::Offset<format::SectionEntry>>;

  static std::shared_ptr<const Package> open(const std::string& path);
  static std::shared_ptr<const Package> open_memory(Bytes bytes);

  // `owner` keeps `bytes` alive; `name` is what messages call the package.
  Package(std::string name, Bytes bytes, std::shared_ptr<const void> owner);

  const std::string& name() const { return name_; }
  Bytes bytes() const { return bytes_; }
  uint32_t version() const { return version_; }
  const Entries& entries() const { return *directory_->sections(); }

  // These say what the package does hold when they fail.
  std::string_view target_for(std::string_view device_id) const;
  const format::SectionEntry& entry(std::string_view target, std::string_view op) const;

  // Unpacked and verified at the first call. It lives as long as the package.
  const format::Index& index(const format::SectionEntry& entry) const;
  // `frame` is the entry's index, or one of that index's frames.
  Unpacked unpack(const format::SectionEntry& entry, const format::Frame& frame) const;

  [[noreturn]] void fail_missing_op(std::string_view target, std::string_view op,
                                    std::string_view held) const;
  [[noreturn]] void fail_damaged(std::string_view what) const;

 private:
  Header read_header() const;
  void check_sections_fill_file(uint64_t first_offset) const;
  [[noreturn]] void fail_in(const format::SectionEntry& entry, bool is_index,
                            const char* fault) const;

  std::string name_;
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
  uint32_t version_ = 0;
  const format::Directory* directory_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::map<const format::SectionEntry*, Unpacked> indexes_;
};

// What is wrong with an index that is a sound FlatBuffer, or null. Once it passes, selecting and
// launching can trust every position and count in it.
const char* find_index_fault(const format::Index& index, uint64_t frame_bytes);

}  // namespace pyhip_aot::runtime
