#include "tools/package/frame_writer.h"

#include <zstd.h>

#include <algorithm>

#include "runtime/symbols.h"
#include "tools/package/bundle.h"
#include "tools/support/files.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Large enough for neighbours to share their common code, small enough to unpack in a moment.
// Much of an offload bundle is padding, which takes no time.
constexpr size_t kFrameBytes = size_t{96} << 10;
constexpr size_t kFrameBytesOfBundles = size_t{144} << 10;
constexpr int kCodeLevel = 16;

// One code object in this many starts a frame wherever it falls, so that a new one shifts the
// frames only as far as the next of those.
constexpr uint64_t kAnchorSpacing = 128;

std::string compressor() { return sprint("zstd {} -{}", ZSTD_versionString(), kCodeLevel); }

}  // namespace

FrameWriter::FrameWriter(format::IndexT& index) : index_(index) {
  index.images.clear();
  index.frames.clear();
  index.provenance->compressor = compressor();
}

void FrameWriter::reuse(const runtime::Section& earlier) {
  const format::Index& index = earlier.index();
  if (flatbuffers::GetString(index.provenance()->compressor()) != compressor()) return;
  const runtime::Buffer stored = earlier.read_frames();
  const std::string_view frames = text_of(stored.bytes());
  for (uint32_t i = 0; i < index.frames()->size(); ++i) {
    const format::Frame& frame = *index.frames()->Get(i);
    reusable_[{runtime::checksum(earlier.unpack_frame(i).bytes()), frame.plain_bytes()}] =
        frames.substr(frame.offset(), frame.packed_bytes());
  }
}

uint32_t FrameWriter::add(std::string_view image) {
  if (plain_.size() + image.size() > (is_bundle(image) ? kFrameBytesOfBundles : kFrameBytes) ||
      runtime::checksum(bytes_of(image)) % kAnchorSpacing == 0) {
    end_frame();
  }
  index_.images.emplace_back(index_.frames.size(), plain_.size(), image.size());
  plain_ += image;
  return index_.images.size() - 1;
}

void FrameWriter::end_frame() {
  if (plain_.empty()) return;
  const auto known = reusable_.find({runtime::checksum(bytes_of(plain_)), plain_.size()});
  const std::string packed =
      known != reusable_.end() ? known->second : compress(plain_, kCodeLevel);
  index_.frames.push_back(append_frame(packed, plain_.size(), frames_));
  plain_.clear();
}

std::string FrameWriter::finish() {
  end_frame();
  return std::move(frames_);
}

std::vector<size_t> packing_order(const format::IndexT& index) {
  std::vector<std::pair<std::string, size_t>> keys;
  keys.reserve(index.kernels.size());
  for (const auto& kernel : index.kernels) {
    std::vector<std::string> words = split(kernel->name, "_");
    std::erase_if(words, [](auto& word) { return find_named(runtime::kDtypes, word) != nullptr; });
    keys.emplace_back(join(words, "_"), keys.size());
  }
  std::ranges::sort(keys);
  std::vector<size_t> order;
  order.reserve(keys.size());
  for (const auto& [key, position] : keys) order.push_back(position);
  return order;
}

std::string compress(std::string_view plain, int level) {
  if (plain.size() > runtime::kMaxFrameBytes)
    refuse("a code object or an index is over the limit of 1 GiB");
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), level);
  if (ZSTD_isError(size) != 0) refuse("cannot compress: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  return packed;
}

format::Frame append_frame(std::string_view packed, size_t plain_bytes, std::string& frames) {
  const size_t offset = frames.size();
  frames += packed;
  frames.resize(runtime::round_up(frames.size(), runtime::kPackageAlignment));
  return {offset, static_cast<uint32_t>(packed.size()), static_cast<uint32_t>(plain_bytes),
          runtime::checksum(bytes_of(frames).subspan(offset))};
}

}  // namespace pyhip_aot::tools
