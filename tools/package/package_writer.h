// Writes sections and packages. The same inputs give the same bytes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/package/section.h"

namespace pyhip_aot::tools {

// A section says nothing of where it lies, so it moves between packages as it is.
struct SectionBytes {
  std::string target;
  std::string op;
  format::Frame index;  // at offset 0
  std::string bytes;
  int64_t rows = 0;
  int64_t kernels = 0;
};

std::string serialize(const format::IndexT& index);

// Equal parts of two indexes give equal bytes.
std::string serialize(const format::Signature& signature);
std::string serialize(const format::Variant& variant);

// The checksums are kept, so that the shards of a table merge to the digest of one build.
void record_sources(const std::set<uint64_t>& checksums, format::ProvenanceT& provenance);

// `frames` is what a FrameWriter made for `index`.
SectionBytes make_section(std::string target, std::string op, const format::IndexT& index,
                          std::string_view frames);

void check_kernel_count(size_t count, std::string_view op);

SectionBytes copy_section(const runtime::Section& section);
SectionBytes copy_checked_section(const runtime::Section& section);  // refuses damaged code

std::string make_package(std::vector<SectionBytes> sections);

// Returns a line that says what was written.
std::string write_package(const std::string& path, std::vector<SectionBytes> sections);

}  // namespace pyhip_aot::tools
