#include "runtime/package/package.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

constexpr off_t kHeadBytes = 64 << 10;

[[noreturn]] void fail_to_read(const std::string& path, int error) {
  fail(PYHIP_AOT_IO_ERROR, "cannot read ", path, ": ", std::generic_category().message(error),
       "; give the path of a .pkg file made by `pyhip-aot build`");
}

Bytes map_file(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for ever.
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) fail_to_read(path, errno);
  struct stat status = {};
  void* data = nullptr;
  int error = fstat(file, &status) == 0 ? 0 : errno;
  if (error == 0 && S_ISDIR(status.st_mode)) error = EISDIR;
  if (error == 0 && status.st_size > 0) {
    data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data == MAP_FAILED) error = errno;
    // Set apart, so that reading the directory does not map the two megabytes around it.
    if (error == 0) madvise(data, std::min(status.st_size, kHeadBytes), MADV_RANDOM);
  }
  close(file);
  if (error != 0) fail_to_read(path, error);
  return {static_cast<const std::byte*>(data), static_cast<size_t>(status.st_size)};
}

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
  // sm_90a is code for compute capability 9.0 and no other.
  if (processor != device_processor && processor.starts_with("sm_") && processor.ends_with('a')) {
    processor.remove_suffix(1);
  }
  if (processor != device_processor) return false;
  while (!target.empty()) {
    if (!has_feature(device_id, take_until_colon(target))) return false;
  }
  return true;
}

std::shared_ptr<const Package> Package::open(const std::string& path) {
  const Bytes bytes = map_file(path);
  std::shared_ptr<const void> mapping(bytes.data(), [size = bytes.size()](const void* data) {
    if (data != nullptr) munmap(const_cast<void*>(data), size);
  });
  return std::make_shared<Package>(path, bytes, std::move(mapping));
}

std::shared_ptr<const Package> Package::open_memory(Bytes bytes) {
  std::shared_ptr<std::vector<std::byte>> aligned_copy;
  if (reinterpret_cast<uintptr_t>(bytes.data()) % kPackageAlignment != 0) {
    aligned_copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes = *aligned_copy;
  }
  return std::make_shared<Package>("the package in memory", bytes, std::move(aligned_copy));
}

Package::Package(std::string name, Bytes bytes, std::shared_ptr<const void> owner)
    : name_(std::move(name)), bytes_(bytes), owner_(std::move(owner)) {
  const Header header = read_header();
  version_ = header.version;
  if (header.directory_bytes > bytes_.size() - sizeof(Header)) {
    fail_damaged("its directory runs past its end");
  }
  const Bytes directory = bytes_.subspan(sizeof(Header), header.directory_bytes);
  if (header_checksum(header, directory) != header.checksum) {
    fail_damaged("its directory fails its checksum");
  }
  if (!is_sound_flatbuffer<format::Directory>(directory))
    fail_damaged("its directory is malformed");
  directory_ = flatbuffers::GetRoot<format::Directory>(directory.data());
  check_sections_fill_file(sizeof(Header) + directory.size());
}

Header Package::read_header() const {
  Header header = {};
  if (!bytes_.empty()) std::memcpy(&header, bytes_.data(), std::min(sizeof header, bytes_.size()));
  if (header.magic != kMagic) {
    fail(PYHIP_AOT_DAMAGED_PACKAGE, name_, bytes_.empty() ? " is empty" : " does not start as one",
         ", so it is not a pyhip-aot package; give a .pkg file made by `pyhip-aot build`");
  }
  if (bytes_.size() < sizeof header) fail_damaged("it is truncated inside its header");
  if (header.version > kFormatVersion) {
    fail(PYHIP_AOT_NEWER_PACKAGE, name_, " has package format version ", header.version,
         ", newer than the version ", kFormatVersion, " that pyhip-aot ", pyhip_aot_version(),
         " reads; upgrade pyhip-aot, or rebuild the package with this release");
  }
  if (header.file_bytes != bytes_.size()) {
    fail_damaged(concat(bytes_.size() < header.file_bytes ? "it is truncated" : "it is too long",
                        ": ", bytes_.size(), " bytes where its header says ", header.file_bytes));
  }
  return header;
}

// With no gaps between the sections, every byte is under some checksum.
void Package::check_sections_fill_file(uint64_t first_offset) const {
  uint64_t offset = first_offset;
  for (const format::SectionEntry* entry : entries()) {
    if (entry->index()->offset() != offset || offset % kPackageAlignment != 0 ||
        entry->bytes() > bytes_.size() - offset || stored_bytes(*entry->index()) > entry->bytes()) {
      fail_damaged("its directory places a section wrongly");
    }
    offset += entry->bytes();
  }
  if (offset != bytes_.size()) fail_damaged("it has bytes in no section");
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
  std::string wanted(device_id.substr(0, device_id.find(':')));
  if (wanted.starts_with("sim-")) {
    fail(PYHIP_AOT_MISSING_TARGET, name_, " has no code for ", wanted, " (it has ", held,
         "); the simulator runs build/sim.pkg, or a package built with --target ", wanted);
  }
  if (wanted == "sm_90" || wanted == "sm_100") wanted += 'a';
  fail(PYHIP_AOT_MISSING_TARGET, name_, " has no code for ", device_id, " (it has ", held,
       "); rebuild with -DPYHIP_AOT_TARGETS=", wanted);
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
  const std::scoped_lock lock(mutex_);
  auto known = indexes_.find(&entry);
  if (known == indexes_.end()) {
    Unpacked plain = unpack(entry, *entry.index());
    if (!is_sound_flatbuffer<format::Index>(plain.bytes())) fail_in(entry, true, "is malformed");
    if (const char* fault = find_index_fault(*flatbuffers::GetRoot<format::Index>(plain.data()),
                                             entry.bytes() - stored_bytes(*entry.index()))) {
      fail_in(entry, true, fault);
    }
    known = indexes_.emplace(&entry, std::move(plain)).first;
  }
  return *flatbuffers::GetRoot<format::Index>(known->second.data());
}

Unpacked Package::unpack(const format::SectionEntry& entry, const format::Frame& frame) const {
  const format::Frame& index = *entry.index();
  const bool is_index = &frame == &index;
  const uint64_t start = is_index ? 0 : index.offset() + stored_bytes(index);
  const Bytes stored = bytes_.subspan(start + frame.offset(), stored_bytes(frame));
  if (checksum(stored) != frame.checksum()) fail_in(entry, is_index, "fails its checksum");
  if (frame.plain_bytes() > kMaxFrameBytes) fail_in(entry, is_index, "is over the limit of 1 GiB");
  if (ZSTD_getFrameContentSize(stored.data(), frame.packed_bytes()) == frame.plain_bytes()) {
    Unpacked plain(frame.plain_bytes());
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
  fail(PYHIP_AOT_MISSING_OP, name_, " has no op ", op, " for ", target, " (it has ", held,
       "); check the name, or rebuild with ", op, " in -DPYHIP_AOT_OPS");
}

void Package::fail_damaged(std::string_view what) const {
  fail(PYHIP_AOT_DAMAGED_PACKAGE, name_, " is damaged: ", what, "; copy or build it again");
}

}  // namespace pyhip_aot::runtime
