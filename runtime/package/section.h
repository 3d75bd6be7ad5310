// One (target, op) of a package: its verified index, and its code objects on demand.
#pragma once

#include <memory>
#include <vector>

#include "runtime/package/package.h"

namespace pyhip_aot::runtime {

class Section {
 public:
  Section(std::shared_ptr<const Package> package, const format::SectionEntry& entry);

  const Package& package() const { return *package_; }
  std::string_view target() const { return view(entry_->target()); }
  std::string_view op() const { return view(entry_->op()); }
  std::string title() const;  // "gemm on gfx942"
  const format::Index& index() const { return *index_; }
  const format::Signature& signature() const { return *index_->signature(); }
  const format::Frame& index_frame() const { return *entry_->index(); }
  uint64_t size() const { return entry_->bytes(); }

  // As they are stored: the whole section, and the frames of code that follow its index.
  Buffer read() const { return package_->read(index_frame().offset(), size()); }
  Buffer read_frames() const;

  Buffer unpack_frame(uint32_t frame) const;
  std::vector<std::byte> unpack_image(uint32_t image) const;

  // Indexes into the index's lists, or -1.
  int find_config(std::string_view name) const;
  int find_kernel(std::string_view name) const;

 private:
  std::shared_ptr<const Package> package_;
  const format::SectionEntry* entry_;
  const format::Index* index_;
};

}  // namespace pyhip_aot::runtime
