#include "tools/package/bundle.h"

#include <zstd.h>

#include <array>

#include "runtime/drivers/library.h"
#include "runtime/package/package.h"
#include "tools/package/elf_file.h"
#include "tools/support/files.h"

namespace pyhip_aot::tools {
namespace {

constexpr std::string_view kPlainMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedMagic = "CCOB";
constexpr std::string_view kAmdTriple = "amdgcn-amd-amdhsa-";
constexpr uint16_t kZlib = 0;
constexpr uint16_t kZstd = 1;

// Few bundles use zlib, so the tool does not link it.
bool inflate(std::string_view packed, runtime::Buffer& plain) {
  const runtime::Library zlib("libz.so", {"libz.so.1"}, "install zlib to read this bundle");
  size_t bytes = plain.bytes().size();
  const int status = zlib.required<int(std::byte*, size_t*, const char*, size_t)>("uncompress")(
      plain.data(), &bytes, packed.data(), packed.size());
  return status == 0 && bytes == plain.bytes().size();
}

// After the magic, version and method: the total size (from version 2), the plain size and an
// 8-byte hash. Sizes have 32 bits before version 3.
runtime::Buffer decompress(std::string_view bundle) {
  const auto [version, method] = read_at<std::array<uint16_t, 2>>(bundle, kCompressedMagic.size());
  if (version < 1 || version > 3 || (method != kZlib && method != kZstd)) {
    refuse(
        "it is a compressed bundle of version {} and method {}, which this release cannot read; "
        "unpack it with clang-offload-bundler",
        version, method);
  }
  uint64_t at = 8;
  const auto next_size = [&]() -> uint64_t {
    const uint64_t size =
        version == 3 ? read_at<uint64_t>(bundle, at) : read_at<uint32_t>(bundle, at);
    at += version == 3 ? 8 : 4;
    return size;
  };
  const uint64_t total = version == 1 ? bundle.size() : next_size();
  const uint64_t plain_bytes = next_size();
  at += 8;
  const std::string_view packed = slice_of(bundle, at, total - at);
  if (plain_bytes > runtime::kMaxFrameBytes)
    refuse("it would unpack to {} bytes, which is too many", plain_bytes);
  runtime::Buffer plain(plain_bytes);
  const bool is_whole = method == kZlib ? inflate(packed, plain)
                                        : ZSTD_decompress(plain.data(), plain_bytes, packed.data(),
                                                          packed.size()) == plain_bytes;
  if (!is_whole || !text_of(plain.bytes()).starts_with(kPlainMagic))
    refuse("its compressed bundle is damaged");
  return plain;
}

// Code that names no feature runs on any device, and XNACK is off on most.
int preference(const BundleEntry& entry) {
  if (entry.target == processor_of(entry.target)) return 2;
  return entry.target.find("xnack+") == std::string::npos ? 1 : 0;
}

}  // namespace

bool is_bundle(std::string_view file) {
  return file.starts_with(kPlainMagic) || file.starts_with(kCompressedMagic);
}

std::string target_after_triple(std::string_view id) {
  const size_t triple = id.find(kAmdTriple);
  const size_t processor = triple == id.npos ? id.npos : id.find("gfx", triple);
  return processor == id.npos ? "" : std::string(id.substr(processor));
}

std::vector<BundleEntry> unbundle(std::string_view bundle) {
  if (bundle.starts_with(kCompressedMagic)) return unbundle(text_of(decompress(bundle).bytes()));
  std::vector<BundleEntry> entries;
  uint64_t at = kPlainMagic.size() + sizeof(uint64_t);
  uint64_t code_bytes = 0;
  for (auto left = read_at<uint64_t>(bundle, kPlainMagic.size()); left > 0; --left) {
    const auto [offset, size, id_size] = read_at<std::array<uint64_t, 3>>(bundle, at);
    at += 3 * sizeof(uint64_t);
    const std::string target = target_after_triple(slice_of(bundle, at, id_size));
    at += id_size;
    if (target.empty()) continue;
    const std::string_view code = slice_of(bundle, offset, size);
    code_bytes += code.size();
    if (code_bytes > bundle.size()) refuse("its bundle's entries overlap");
    entries.push_back({target, std::string(code)});
  }
  if (entries.empty()) refuse("its bundle holds no AMD GPU code");
  return entries;
}

std::string code_for(std::string_view file, std::string_view processor) {
  if (!is_bundle(file)) return std::string(file);
  const std::vector<BundleEntry> entries = unbundle(file);
  const BundleEntry* best = nullptr;
  std::vector<std::string> held;
  for (const BundleEntry& entry : entries) {
    held.push_back(entry.target);
    if (processor_of(entry.target) != processor) continue;
    if (best == nullptr || preference(entry) > preference(*best)) best = &entry;
  }
  if (best == nullptr) {
    refuse("its bundle has no code for {} (it has {}); limit the variant's `targets`", processor,
           join(held));
  }
  return best->code;
}

}  // namespace pyhip_aot::tools
