#include "runtime/package/package.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <cstring>

#include "runtime/error.h"
#include "stock_targets.h"

namespace pyhip_aot::runtime {
namespace {

std::string_view take_until_colon(std::string_view& text) {
  const std::string_view head = text.substr(0, text.find(':'));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

bool has_feature(std::string_view features, std::string_view wanted) {
  while (!features.empty()) {
    if (take_until_colon(features) == wanted) return true;
  }
  return false;
}

std::string how_to_get_code(std::string_view device_id) {
  const bool is_simulated = device_id.starts_with("sim-");
  const std::string_view gpu = device_id.substr(is_simulated ? device_id.find('-') + 1 : 0);
  std::string all;
  for (const StockTarget& target : kStockTargets) {
    append_listed(all, target.name);
    if (!target_serves(target.name, gpu)) continue;
    return is_simulated
               ? concat("the simulator runs build/sim.pkg, or a package built with --target ",
                        device_id)
               : concat("rebuild with -DPYHIP_AOT_TARGETS=", target.name);
  }
  return concat("it is not among the targets of pyhip-aot ", pyhip_aot_version(), ", which are ",
                all);
}

template <class Root>
bool is_sound_flatbuffer(Bytes bytes) {
  return bytes.size() <= kMaxFrameBytes &&
         flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size())
             .VerifyBuffer<Root>();
}

}  // namespace

bool target_serves(std::string_view target, std::string_view device_id) {
  std::string_view processor = take_until_colon(target);
  const std::string_view device_processor = take_until_colon(device_id);
  if (processor != device_processor && processor.starts_with("sm_")) {
    // An a after a compute capability means code for that one alone, and an f for the later minor
    // versions too.
    if (processor.ends_with('f') && device_processor.size() + 1 == processor.size()) {
      const size_t minor = device_processor.size() - 1;
      return processor.starts_with(device_processor.substr(0, minor)) &&
             device_processor[minor] >= processor[minor];
    }
    if (processor.ends_with('a')) processor.remove_suffix(1);
  }
  if (processor != device_processor) return false;
  while (!target.empty()) {
    if (!has_feature(device_id, take_until_colon(target))) return false;
  }
  return true;
}

std::shared_ptr<const Package> Package::open(const std::string& path) {
  return std::make_shared<Package>(path);
}

std::shared_ptr<const Package> Package::open_memory(Bytes bytes) {
  return std::make_shared<Package>(bytes);
}

void Package::read_directory() {
  read_header();
  if (header_.directory_bytes > size() - sizeof(Header)) {
    fail_damaged("its directory runs past its end");
  }
  directory_bytes_ = storage_.read(sizeof(Header), header_.directory_bytes);
  const Bytes directory = directory_bytes_.bytes();
  if (header_checksum(header_, directory) != header_.checksum) {
    fail_damaged("its directory fails its checksum");
  }
  if (!is_sound_flatbuffer<format::Directory>(directory))
    fail_damaged("its directory is malformed");
  directory_ = flatbuffers::GetRoot<format::Directory>(directory.data());
  check_sections_fill_file(sizeof(Header) + directory.size());
  indexes_ = std::vector<Once<Buffer>>(entries().size());
}

void Package::read_header() {
  std::ranges::copy(storage_.read(0, sizeof(Header)).bytes(),
                    reinterpret_cast<std::byte*>(&header_));
  if (header_.magic != kMagic) {
    fail(PYHIP_AOT_DAMAGED_PACKAGE, name(), size() == 0 ? " is empty" : " does not start as one",
         ", so it is not a pyhip-aot package; give a .pkg file made by `pyhip-aot build`");
  }
  if (size() < sizeof(Header)) fail_damaged("it is truncated inside its header");
  if (header_.version > kFormatVersion) {
    fail(PYHIP_AOT_NEWER_PACKAGE, name(), " has package format version ", header_.version,
         ", newer than the version ", kFormatVersion, " that pyhip-aot ", pyhip_aot_version(),
         " reads; upgrade pyhip-aot, or rebuild the package with this release");
  }
  if (header_.file_bytes != size()) {
    fail_damaged(concat(size() < header_.file_bytes ? "it is truncated" : "it is too long", ": ",
                        size(), " bytes where its header says ", header_.file_bytes));
  }
}

// The header's checksum covers those of all the frames, so other contents have another header.
void Package::require_unchanged() const {
  if (std::ranges::equal(storage_.read(0, sizeof(Header)).bytes(),
                         std::as_bytes(std::span(&header_, 1))) &&
      !storage_.read(size() - 1, 1).bytes().empty()) {
    return;
  }
  fail(PYHIP_AOT_DAMAGED_PACKAGE, name(),
       " was overwritten while it was open; open it again. To replace a package in use, copy the "
       "new one beside it and rename that");
}

Buffer Package::read(uint64_t offset, size_t count) const {
  Buffer stored = storage_.read(offset, count);
  require_unchanged();
  return stored;
}

// With no gaps between the sections, every byte is under some checksum.
void Package::check_sections_fill_file(uint64_t first_offset) const {
  uint64_t offset = first_offset;
  for (const format::SectionEntry* entry : entries()) {
    if (entry->index()->offset() != offset || offset % kPackageAlignment != 0 ||
        entry->bytes() > size() - offset || stored_bytes(*entry->index()) > entry->bytes()) {
      fail_damaged("its directory places a section wrongly");
    }
    offset += entry->bytes();
  }
  if (offset != size()) fail_damaged("it has bytes in no section");
}

std::string_view Package::target_for(std::string_view device_id) const {
  std::string held;
  std::string_view previous;
  std::string_view best;
  for (const format::SectionEntry* entry : entries()) {
    const std::string_view target = view(entry->target());
    if (target == previous) continue;
    previous = target;
    append_listed(held, target);
    // The longer name is the more specific code.
    if (target_serves(target, device_id) && target.size() > best.size()) best = target;
  }
  if (!best.empty()) return best;
  fail(PYHIP_AOT_MISSING_TARGET, name(), " has no code for ", device_id, " (it has ", held, "); ",
       how_to_get_code(device_id));
}

const format::SectionEntry& Package::entry(std::string_view target, std::string_view op) const {
  std::string held;
  for (const format::SectionEntry* entry : entries()) {
    if (view(entry->target()) != target) continue;
    if (view(entry->op()) == op) return *entry;
    append_listed(held, view(entry->op()));
  }
  fail_missing_op(target, op, held);
}

const format::Index& Package::index(const format::SectionEntry& entry) const {
  const auto verify = [&] {
    auto plain = std::make_unique<Buffer>(unpack(entry, *entry.index()));
    if (!is_sound_flatbuffer<format::Index>(plain->bytes())) fail_in(entry, true, "is malformed");
    if (const char* fault = find_index_fault(*flatbuffers::GetRoot<format::Index>(plain->data()),
                                             entry.bytes() - stored_bytes(*entry.index()))) {
      fail_in(entry, true, fault);
    }
    return plain;
  };
  uint32_t position = 0;
  while (entries().Get(position) != &entry) ++position;
  return *flatbuffers::GetRoot<format::Index>(indexes_[position].get(verify).data());
}

Buffer Package::unpack(const format::SectionEntry& entry, const format::Frame& frame) const {
  const format::Frame& index = *entry.index();
  const bool is_index = &frame == &index;
  const uint64_t start = is_index ? 0 : index.offset() + stored_bytes(index);
  const Buffer buffer = storage_.read(start + frame.offset(), stored_bytes(frame));
  const Bytes stored = buffer.bytes();
  if (stored.size() != stored_bytes(frame) || checksum(stored) != frame.checksum()) {
    require_unchanged();
    fail_in(entry, is_index, "fails its checksum");
  }
  if (frame.plain_bytes() > kMaxFrameBytes) fail_in(entry, is_index, "is over the limit of 1 GiB");
  if (ZSTD_getFrameContentSize(stored.data(), frame.packed_bytes()) == frame.plain_bytes()) {
    Buffer plain(frame.plain_bytes());
    const size_t size =
        ZSTD_decompress(plain.data(), frame.plain_bytes(), stored.data(), frame.packed_bytes());
    if (size == frame.plain_bytes()) return plain;
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc();
  }
  fail_in(entry, is_index, "does not decompress");
}

void Package::fail_in(const format::SectionEntry& entry, bool is_index, const char* fault) const {
  fail_damaged(concat(is_index ? "the index of " : "code of ", view(entry.op()), " on ",
                      view(entry.target()), " ", fault));
}

void Package::fail_missing_op(std::string_view target, std::string_view op,
                              std::string_view held) const {
  fail(PYHIP_AOT_MISSING_OP, name(), " has no op ", op, " for ", target, " (it has ", held,
       "); check the name, or rebuild with ", op, " in -DPYHIP_AOT_OPS");
}

void Package::fail_damaged(std::string_view what) const {
  fail(PYHIP_AOT_DAMAGED_PACKAGE, name(), " is damaged: ", what, "; copy or build it again");
}

}  // namespace pyhip_aot::runtime
