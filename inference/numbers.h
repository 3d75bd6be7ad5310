// Arrays of numbers on the host, in the ops' types.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace pyhip_aot::inference {

using Bytes = std::vector<std::byte>;

int64_t element_bytes(std::string_view dtype);
inline bool is_real(std::string_view dtype) {
  return dtype == "bf16" || dtype == "fp16" || dtype == "f32";
}

// From a real type, FP8, i8 or u8.
std::vector<float> decoded(std::span<const std::byte> bytes, const std::string& dtype);

// To a real type or i32. Refuses a value that 16 bits cannot hold.
Bytes encoded(std::span<const float> values, const std::string& dtype);

float e2m1_value(unsigned code);

}  // namespace pyhip_aot::inference
