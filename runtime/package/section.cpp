#include "runtime/package/section.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <new>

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
    : package_(std::move(package)), entry_(&entry) {
  const auto fail_index = [&](const char* fault) {
    package_->fail_damaged(concat("the index of ", title(), " ", fault));
  };
  const Bytes index = bytes().first(index_bytes());
  if (checksum(index) != entry.index_checksum()) fail_index("fails its checksum");
  if (index.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(index.data()), index.size())
           .VerifyBuffer<format::Index>()) {
    fail_index("is malformed");
  }
  index_ = flatbuffers::GetRoot<format::Index>(index.data());
  if (const char* fault = find_index_fault(*index_, entry.bytes() - index.size())) {
    fail_index(fault);
  }
}

std::string Section::title() const { return concat(op(), " on ", target()); }

std::vector<std::byte> Section::unpack_frame(uint32_t frame_number) const {
  const format::Frame& frame = *index_->frames()->Get(frame_number);
  const Bytes stored = bytes().subspan(index_bytes() + frame.offset(),
                                       round_up(frame.packed_bytes(), kPackageAlignment));
  if (checksum(stored) != frame.checksum()) {
    package_->fail_damaged(concat("code of ", title(), " fails its checksum"));
  }
  std::vector<std::byte> plain;
  size_t size = 0;
  if (ZSTD_getFrameContentSize(stored.data(), frame.packed_bytes()) == frame.plain_bytes()) {
    plain.resize(frame.plain_bytes());
    size = ZSTD_decompress(plain.data(), plain.size(), stored.data(), frame.packed_bytes());
  }
  if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  if (size != frame.plain_bytes()) {
    package_->fail_damaged(concat("code of ", title(), " does not decompress"));
  }
  return plain;
}

std::vector<std::byte> Section::unpack_image(uint32_t image_number) const {
  const format::Image& image = *index_->images()->Get(image_number);
  const std::vector<std::byte> frame = unpack_frame(image.frame());
  const Bytes code = Bytes(frame).subspan(image.offset(), image.bytes());
  return {code.begin(), code.end()};
}

int Section::find_config(std::string_view name) const {
  return find_by_name(*index_->configs(), name);
}

int Section::find_kernel(std::string_view name) const {
  return find_by_name(*index_->kernels(), name);
}

}  // namespace pyhip_aot::runtime
