#include "runtime/package/section.h"

#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

template <class SortedList>
int find_by_name(const SortedList& list, std::string_view name) {
  const auto name_at = [&](uint32_t i) { return view(list.Get(i)->name()); };
  uint32_t low = 0;
  uint32_t high = list.size();
  while (low < high) {
    const uint32_t middle = low + ((high - low) / 2);
    if (name_at(middle) < name) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < list.size() && name_at(low) == name ? static_cast<int>(low) : -1;
}

}  // namespace

Section::Section(std::shared_ptr<const Package> package, const format::SectionEntry& entry)
    : package_(std::move(package)), entry_(&entry), index_(&package_->index(entry)) {}

std::string Section::title() const { return concat(op(), " on ", target()); }

Buffer Section::read_frames() const {
  const uint64_t index_bytes = stored_bytes(index_frame());
  return package_->read(index_frame().offset() + index_bytes, size() - index_bytes);
}

Buffer Section::unpack_frame(uint32_t frame) const {
  return package_->unpack(*entry_, *index_->frames()->Get(frame));
}

std::vector<std::byte> Section::unpack_image(uint32_t image_number) const {
  const format::Image& image = *index_->images()->Get(image_number);
  const Buffer frame = unpack_frame(image.frame());
  const Bytes code = frame.bytes().subspan(image.offset(), image.bytes());
  return {code.begin(), code.end()};
}

int Section::find_config(std::string_view name) const {
  return find_by_name(*index_->configs(), name);
}

int Section::find_kernel(std::string_view name) const {
  return find_by_name(*index_->kernels(), name);
}

}  // namespace pyhip_aot::runtime
