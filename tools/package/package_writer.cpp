#include "tools/package/package_writer.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tools/package/frame_writer.h"
#include "tools/support/files.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// An index is compressed again for every new row, so this is lower than for code.
constexpr int kIndexLevel = 6;

template <class Table>
std::string finish(const typename Table::NativeTableType& table) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);  // so that a directory's size does not depend on its offsets
  builder.Finish(Table::Pack(builder, &table));
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  bytes.resize(runtime::round_up(bytes.size(), runtime::kPackageAlignment));
  return bytes;
}

format::Frame placed(const format::Frame& frame, uint64_t offset) {
  return {offset, frame.packed_bytes(), frame.plain_bytes(), frame.checksum()};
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

SectionBytes make_section(std::string target, std::string op, const format::IndexT& index,
                          std::string_view frames) {
  check_kernel_count(std::max(index.kernels.size(), index.configs.size()), op);
  SectionBytes section = {std::move(target),        std::move(op), {}, {}, std::ssize(index.rows),
                          std::ssize(index.kernels)};
  const std::string plain = serialize(index);
  section.index = append_frame(compress(plain, kIndexLevel), plain.size(), section.bytes);
  section.bytes += frames;
  return section;
}

void check_kernel_count(size_t count, std::string_view op) {
  if (count <= runtime::kMaxKernels) return;
  refuse("{} has over {} kernels or configurations for one target; cut them with --max-kernels", op,
         runtime::kMaxKernels);
}

SectionBytes copy_section(const runtime::Section& section) {
  return {std::string(section.target()),    std::string(section.op()),
          placed(section.index_frame(), 0), std::string(text_of(section.read().bytes())),
          section.index().rows()->size(),   section.index().kernels()->size()};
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
    entry.index = std::make_unique<format::Frame>(section.index);
    entry.bytes = section.bytes.size();
  }
  uint64_t end = sizeof(runtime::Header) + finish<format::Directory>(directory).size();
  for (const auto& entry : directory.sections)
    *entry->index = placed(*entry->index, std::exchange(end, end + entry->bytes));

  const std::string directory_bytes = finish<format::Directory>(directory);
  runtime::Header header = {runtime::kMagic, runtime::kFormatVersion,
                            static_cast<uint32_t>(directory_bytes.size()), end, 0};
  header.checksum = runtime::header_checksum(header, bytes_of(directory_bytes));
  std::string package(text_of(std::as_bytes(std::span(&header, 1))));
  package += directory_bytes;
  for (const SectionBytes& section : sections) package += section.bytes;
  return package;
}

std::string write_package(const std::string& path, std::vector<SectionBytes> sections) {
  if (fs::is_directory(path)) throw UsageError(sprint("-o {} is a folder; name a .pkg file", path));
  int64_t rows = 0;
  int64_t kernels = 0;
  for (const SectionBytes& section : sections) {
    rows += section.rows;
    kernels += section.kernels;
  }
  const std::string package = make_package(std::move(sections));
  write_file(path, package);
  return sprint("{}: {} KiB, {}, {}", shown(path), (package.size() + 1023) / 1024,
                counted(rows, "row"), counted(kernels, "kernel"));
}

}  // namespace pyhip_aot::tools
