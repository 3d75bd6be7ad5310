// A package file or buffer, with its verified directory, and each index once it is asked for.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "format_generated.h"
#include "runtime/once.h"
#include "runtime/package/storage.h"

namespace pyhip_aot::runtime {

inline std::string_view view(const flatbuffers::String* text) {
  return {text->c_str(), text->size()};
}

// Whether code built for `target` runs on a device that reports `device_id`.
bool target_serves(std::string_view target, std::string_view device_id);

inline uint64_t stored_bytes(const format::Frame& frame) {
  return round_up(frame.packed_bytes(), kPackageAlignment);
}

class Package {
 public:
  using Entries = flatbuffers::Vector<flatbuffers::Offset<format::SectionEntry>>;

  static std::shared_ptr<const Package> open(const std::string& path);
  static std::shared_ptr<const Package> open_memory(Bytes bytes);

  explicit Package(const std::string& path) : storage_(path) { read_directory(); }
  explicit Package(Bytes memory) : storage_(memory) { read_directory(); }

  const std::string& name() const { return storage_.name(); }
  uint64_t size() const { return storage_.size(); }
  uint32_t version() const { return header_.version; }
  const Entries& entries() const { return *directory_->sections(); }

  // These say what the package does hold when they fail.
  std::string_view target_for(std::string_view device_id) const;
  const format::SectionEntry& entry(std::string_view target, std::string_view op) const;

  // Unpacked and verified at the first call. It lives as long as the package.
  const format::Index& index(const format::SectionEntry& entry) const;
  // `frame` is the entry's index, or one of that index's frames.
  Buffer unpack(const format::SectionEntry& entry, const format::Frame& frame) const;
  // The bytes as they lie, unverified.
  Buffer read(uint64_t offset, size_t count) const;

  [[noreturn]] void fail_missing_op(std::string_view target, std::string_view op,
                                    std::string_view held) const;
  [[noreturn]] void fail_damaged(std::string_view what) const;

 private:
  void read_header();
  void read_directory();
  void require_unchanged() const;
  void check_sections_fill_file(uint64_t first_offset) const;
  [[noreturn]] void fail_in(const format::SectionEntry& entry, bool is_index,
                            const char* fault) const;

  Storage storage_;
  Header header_ = {};
  Buffer directory_bytes_;
  const format::Directory* directory_ = nullptr;
  mutable std::vector<Once<Buffer>> indexes_;  // in the order of the entries
};

// What is wrong with an index that is a sound FlatBuffer, or null. Once it passes, selecting and
// launching can trust every position and count in it.
const char* find_index_fault(const format::Index& index, uint64_t frame_bytes);

}  // namespace pyhip_aot::runtime
