// Names such as 'bf16' are integers in problems, plans and kernels. The value comes from the name
// alone, so it is the same in every op and release. templates/prelude/types.h has the device twin.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace pyhip_aot::runtime {

constexpr int64_t symbol(std::string_view name) {
  uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<uint8_t>(letter)) * 16777619U;
  return hash >> 2 | 1U << 30;
}

struct Dtype {
  constexpr Dtype(std::string_view name, int bytes) : name(name), id(symbol(name)), bytes(bytes) {}
  std::string_view name;
  int64_t id;
  int bytes;
};

inline constexpr std::array<Dtype, 9> kDtypes = {{{"bf16", 2},
                                                  {"fp16", 2},
                                                  {"f32", 4},
                                                  {"u8", 1},
                                                  {"i8", 1},
                                                  {"e4m3fn", 1},
                                                  {"e4m3fnuz", 1},
                                                  {"i32", 4},
                                                  {"i64", 8}}};

constexpr const Dtype* find_dtype(int64_t id) {
  for (const Dtype& dtype : kDtypes) {
    if (dtype.id == id) return &dtype;
  }
  return nullptr;
}

}  // namespace pyhip_aot::runtime
