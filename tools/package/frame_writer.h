// Compresses a section's code objects, neighbours together.
#pragma once

#include <map>
#include <string>

#include "runtime/package/section.h"

namespace pyhip_aot::tools {

class FrameWriter {
 public:
  // Records in `index`, which must have a provenance, where each code object goes.
  explicit FrameWriter(format::IndexT& index);

  // Frames that come out as in `earlier` are copied from it, which is far quicker than compressing
  // and gives the same bytes.
  void reuse(const runtime::Section& earlier);

  uint32_t add(std::string_view image);  // gives its number
  std::string finish();

 private:
  void end_frame();

  format::IndexT& index_;
  std::map<std::pair<uint64_t, size_t>, std::string> reusable_;  // by plain checksum and size
  std::string plain_;
  std::string frames_;
};

// The positions of the kernels, in the order in which to add their code: by name, but with those
// that differ only in their dtypes side by side, since these are nearly the same code.
std::vector<size_t> packing_order(const format::IndexT& index);

std::string compress(std::string_view plain, int level);

// Pads `packed` and appends it to `frames`.
format::Frame append_frame(std::string_view packed, size_t plain_bytes, std::string& frames);

}  // namespace pyhip_aot::tools
