#include "tools/pack/package_writer.h"

#include <zstd.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "tools/support/files.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Large enough for neighbours to share their common code, small enough to unpack in a moment.
constexpr size_t kFrameBytes = size_t{128} << 10;
constexpr int kCompressionLevel = 12;

void pad(std::string& bytes) {
  bytes.resize(runtime::round_up(bytes.size(), runtime::kPackageAlignment));
}

template <class Table>
std::string finish(const typename Table::NativeTableType& table) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);  // so that a directory's size does not depend on its offsets
  builder.Finish(Table::Pack(builder, &table));
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  pad(bytes);
  return bytes;
}

void append_frame(const std::string& plain, format::IndexT& index, std::string& frames) {
  if (plain.size() > runtime::kMaxFrameBytes) refuse("a code object is larger than 1 GiB");
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) refuse("cannot compress: {}", ZSTD_getErrorName(size));
  packed.resize(size);
  pad(packed);
  index.frames.emplace_back(frames.size(), size, plain.size(), runtime::checksum(bytes_of(packed)));
  frames += packed;
}

}  // namespace

std::string serialize(const format::IndexT& index) { return finish<format::Index>(index); }

std::string serialize(const format::Signature& signature) {
  return finish<format::Signature>(*std::unique_ptr<format::SignatureT>(signature.UnPack()));
}

std::string serialize(const format::Variant& variant) {
  return finish<format::Variant>(*std::unique_ptr<format::VariantT>(variant.UnPack()));
}

void record_sources(const std::set<uint64_t>& checksums, format::ProvenanceT& provenance) {
  provenance.source_checksums.assign(checksums.begin(), checksums.end());
  provenance.source_digest = std::accumulate(checksums.begin(), checksums.end(), uint64_t{0});
}

SectionBytes make_section(std::string target, std::string op, format::IndexT& index,
                          const std::vector<std::string>& images) {
  index.images.clear();
  index.frames.clear();
  std::string frames;
  std::string plain;
  for (const std::string& image : images) {
    if (!plain.empty() && plain.size() + image.size() > kFrameBytes) {
      append_frame(plain, index, frames);
      plain.clear();
    }
    index.images.emplace_back(index.frames.size(), plain.size(), image.size());
    plain += image;
  }
  if (!plain.empty()) append_frame(plain, index, frames);
  return {std::move(target), std::move(op), serialize(index), std::move(frames)};
}

SectionBytes copy_section(const runtime::Section& section) {
  const std::string_view bytes = text_of(section.bytes());
  return {std::string(section.target()), std::string(section.op()),
          std::string(bytes.substr(0, section.index_bytes())),
          std::string(bytes.substr(section.index_bytes()))};
}

SectionBytes copy_checked_section(const runtime::Section& section) {
  for (uint32_t frame = 0; frame < section.index().frames()->size(); ++frame)
    section.unpack_frame(frame);
  return copy_section(section);
}

std::string make_package(std::vector<SectionBytes> sections) {
  std::ranges::sort(sections, [](const SectionBytes& a, const SectionBytes& b) {
    return std::tie(a.target, a.op) < std::tie(b.target, b.op);
  });
  format::DirectoryT directory;
  for (const SectionBytes& section : sections) {
    auto& entry = *directory.sections.emplace_back(std::make_unique<format::SectionEntryT>());
    entry.target = section.target;
    entry.op = section.op;
    entry.bytes = section.index.size() + section.frames.size();
    entry.index_bytes = section.index.size();
    entry.index_checksum = runtime::checksum(bytes_of(section.index));
  }
  uint64_t end = sizeof(runtime::Header) + finish<format::Directory>(directory).size();
  for (const auto& entry : directory.sections)
    entry->offset = std::exchange(end, end + entry->bytes);

  const std::string directory_bytes = finish<format::Directory>(directory);
  runtime::Header header = {runtime::kMagic, runtime::kFormatVersion,
                            static_cast<uint32_t>(directory_bytes.size()), end, 0};
  header.checksum = runtime::header_checksum(header, bytes_of(directory_bytes));
  std::string package(text_of(std::as_bytes(std::span(&header, 1))));
  package += directory_bytes;
  for (const SectionBytes& section : sections) package.append(section.index).append(section.frames);
  return package;
}

std::string write_package(const std::string& path, std::vector<SectionBytes> sections) {
  if (fs::is_directory(path)) throw UsageError(sprint("-o {} is a folder; name a .pkg file", path));
  int64_t rows = 0;
  int64_t kernels = 0;
  for (const SectionBytes& section : sections) {
    const format::Index& index = *flatbuffers::GetRoot<format::Index>(section.index.data());
    rows += index.rows()->size();
    kernels += index.kernels()->size();
  }
  const std::string package = make_package(std::move(sections));
  write_file(path, package);
  return sprint("{}: {} KiB, {}, {}", shown(path), (package.size() + 1023) / 1024,
                counted(rows, "row"), counted(kernels, "kernel"));
}

}  // namespace pyhip_aot::tools
