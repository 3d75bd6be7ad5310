// A package file or buffer, with its verified directory. It never changes once opened.
#pragma once

#include <memory>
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

  [[noreturn]] void fail_missing_op(std::string_view target, std::string_view op,
                                    std::string_view held) const;
  [[noreturn]] void fail_damaged(std::string_view what) const;

 private:
  Header read_header() const;
  void check_sections_fill_file(uint64_t first_offset) const;

  std::string name_;
  Bytes bytes_;
  std::shared_ptr<const void> owner_;
  uint32_t version_ = 0;
  const format::Directory* directory_ = nullptr;
};

}  // namespace pyhip_aot::runtime
