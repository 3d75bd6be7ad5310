#include "inference/numbers.h"

#include "runtime/weights/wide_matrix.h"
#include "tools/support/text.h"

namespace pyhip_aot::inference {
namespace {

float byte_value(uint8_t code, const std::string& dtype) {
  if (dtype == "u8") return code;
  if (dtype == "i8") return static_cast<int8_t>(code);
  const float magnitude =
      (dtype == "e4m3fn" ? runtime::kE4m3 : runtime::kE4m3Fnuz).decode(code & 0x7F);
  return code < 0x80 ? magnitude : -magnitude;
}

template <class T, class Convert>
Bytes converted(std::span<const float> values, const Convert& convert) {
  Bytes bytes(values.size() * sizeof(T));
  std::ranges::transform(values, reinterpret_cast<T*>(bytes.data()), convert);
  return bytes;
}

}  // namespace

int64_t element_bytes(std::string_view dtype) {
  if (dtype == "i64") return 8;
  if (dtype == "f32" || dtype == "i32") return 4;
  return is_real(dtype) ? 2 : 1;
}

std::vector<float> decoded(std::span<const std::byte> bytes, const std::string& dtype) {
  std::vector<float> values(bytes.size() / element_bytes(dtype));
  if (is_real(dtype)) {
    const runtime::WideMatrix wide(bytes.data(), dtype.c_str(), 1, std::ssize(values), 1);
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = wide[i];
    return values;
  }
  std::array<float, 256> table = {};
  for (size_t code = 0; code < table.size(); ++code) table[code] = byte_value(code, dtype);
  for (size_t i = 0; i < values.size(); ++i) values[i] = table[static_cast<size_t>(bytes[i])];
  return values;
}

Bytes encoded(std::span<const float> values, const std::string& dtype) {
  if (dtype == "f32") return converted<float>(values, std::identity());
  if (dtype == "i32")
    return converted<int32_t>(values, [](float value) { return std::lround(value); });
  return converted<uint16_t>(values, [&, is_bf16 = dtype == "bf16"](float value) {
    const std::optional<uint16_t> half = runtime::to_half(value, is_bf16);
    if (!half) tools::refuse("it holds {}, which is no finite {}", value, dtype);
    return *half;
  });
}

float e2m1_value(unsigned code) {
  const float magnitude = runtime::kE2m1.decode(code & 7);
  return code < 8 ? magnitude : -magnitude;
}

}  // namespace pyhip_aot::inference
