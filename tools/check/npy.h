// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pyhip_aot::tools {

struct NpyArray {
  std::string type;  // "u2", "f4" and so on
  std::vector<int64_t> shape;
  std::string data;  // little-endian and row-major, however the file had it
};

NpyArray parse_npy(std::string_view file);
std::string to_npy(const NpyArray& array);

// How a dtype travels: bf16 as u2, and FP8, E8M0 and packed FP4 as u1.
std::string npy_type_for(std::string_view dtype);
std::string numpy_name(std::string_view type);  // "uint16"

}  // namespace pyhip_aot::tools
