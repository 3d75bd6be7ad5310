#include "memory.h"

#include <pyhip_aot/weights.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <pyhip_aot/pyhip_aot.hpp>

namespace decoder {
namespace {

float deviation_for(int64_t columns) { return 1 / std::sqrt(static_cast<float>(columns)); }

}  // namespace

Memory::Memory(Gpu& gpu, uint64_t seed, std::filesystem::path folder)
    : gpu_(gpu), state_(seed), folder_(std::move(folder)) {
  if (!folder_.empty() && !std::filesystem::create_directories(folder_) &&
      !std::filesystem::is_empty(folder_)) {
    throw std::runtime_error(folder_.string() + " is not empty; give --save a new folder");
  }
}

// Four bytes of a linear congruential generator, added up.
std::vector<float> Memory::random(int64_t count, float deviation, float mean) {
  std::vector<float> values(count);
  for (float& value : values) {
    state_ = (state_ * 6364136223846793005ULL) + 1442695040888963407ULL;
    const uint64_t sum =
        (state_ >> 56) + (state_ >> 48 & 255) + (state_ >> 40 & 255) + (state_ >> 32 & 255);
    value = mean + (deviation * (static_cast<float>(sum) - 510) / 147.8F);
  }
  return values;
}

std::vector<Bf16> Memory::random_bf16(int64_t count, float deviation, float mean) {
  std::vector<Bf16> values(count);
  std::ranges::transform(random(count, deviation, mean), values.begin(),
                         [](float value) { return std::bit_cast<uint32_t>(value) >> 16; });
  return values;
}

const Bf16* Memory::dense(const std::string& name, int64_t rows, int64_t columns) {
  return holding(name, random_bf16(rows * columns, deviation_for(columns)));
}

// One matrix at a time, since a model's experts are far larger in f32.
template <class Scale, class Quantise>
Quantised Memory::quantised(const std::string& name, int64_t matrices, int64_t rows,
                            int64_t columns, int64_t code_bytes, int64_t scale_count,
                            Quantise quantise) {
  auto* all_codes = scratch<uint8_t>(matrices * code_bytes);
  auto* all_scales = scratch<Scale>(matrices * scale_count);
  std::vector<uint8_t> codes(code_bytes);
  std::vector<Scale> scales(scale_count);
  for (int64_t i = 0; i < matrices; ++i) {
    pyhip_aot_error error = {};
    if (quantise(random(rows * columns, deviation_for(columns)).data(), codes.data(), scales.data(),
                 &error) != PYHIP_AOT_OK) {
      throw pyhip_aot::Exception(error);
    }
    write(name, all_codes + (i * code_bytes), codes);
    write(name + "_scale", all_scales + (i * scale_count), scales);
  }
  return {all_codes, all_scales};
}

Quantised Memory::mxfp4(const std::string& name, int64_t matrices, int64_t rows, int64_t columns) {
  return quantised<uint8_t>(name, matrices, rows, columns, rows * columns / 2, rows * columns / 32,
                            [&](const float* x, auto... outputs) {
                              return pyhip_aot_quantize_mxfp4(x, "f32", rows, columns, outputs...);
                            });
}

Quantised Memory::fp8(const std::string& name, int64_t matrices, int64_t rows, int64_t columns,
                      const char* format, const char* scale_rounding) {
  const int64_t blocks = ((rows + 127) / 128) * ((columns + 127) / 128);
  return quantised<float>(name, matrices, rows, columns, rows * columns, blocks,
                          [&](const float* x, auto... outputs) {
                            return pyhip_aot_quantize_fp8(x, "f32", rows, columns, format, "block",
                                                          scale_rounding, outputs...);
                          });
}

void Memory::append(const std::string& name, std::span<const std::byte> bytes) const {
  if (folder_.empty()) return;
  std::ofstream file(folder_ / name, std::ios::binary | std::ios::app);
  if (!file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush()) {
    throw std::runtime_error("cannot write " + (folder_ / name).string());
  }
}

}  // namespace decoder
