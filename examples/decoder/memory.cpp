#include "memory.h"

#include <pyhip_aot/weights.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <fstream>
#include <future>
#include <pyhip_aot/pyhip_aot.hpp>

namespace decoder {
namespace {

constexpr int64_t kMatricesAtOnce = 16;

float deviation_for(int64_t columns) { return 1 / std::sqrt(static_cast<float>(columns)); }

// Four bytes of a linear congruential generator, added up.
std::vector<float> draw(uint64_t state, int64_t count, float deviation, float mean = 0) {
  std::vector<float> values(count);
  for (float& value : values) {
    state = (state * 6364136223846793005ULL) + 1442695040888963407ULL;
    const uint64_t sum =
        (state >> 56) + (state >> 48 & 255) + (state >> 40 & 255) + (state >> 32 & 255);
    value = mean + (deviation / 147.8F * (static_cast<float>(sum) - 510));
  }
  return values;
}

}  // namespace

Memory::Memory(Gpu& gpu, uint64_t seed, std::filesystem::path folder)
    : gpu_(gpu), seeds_(seed), folder_(std::move(folder)) {
  if (!folder_.empty() && !std::filesystem::create_directories(folder_) &&
      !std::filesystem::is_empty(folder_)) {
    throw std::runtime_error(folder_.string() + " is not empty; give --save a new folder");
  }
}

std::vector<float> Memory::random(int64_t count, float deviation, float mean) {
  return draw(seeds_(), count, deviation, mean);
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

// A few matrices at a time, since a model's experts are far larger in f32.
template <class Scale, class Quantise>
Quantised Memory::quantised(const std::string& name, int64_t matrices, int64_t rows,
                            int64_t columns, int64_t code_bytes, int64_t scale_count,
                            Quantise quantise) {
  auto* all_codes = scratch<uint8_t>(matrices * code_bytes);
  auto* all_scales = scratch<Scale>(matrices * scale_count);
  using Matrix = std::pair<std::vector<uint8_t>, std::vector<Scale>>;
  const auto make = [&](uint64_t seed) {
    Matrix matrix(code_bytes, scale_count);
    pyhip_aot_error error = {};
    if (quantise(draw(seed, rows * columns, deviation_for(columns)).data(), matrix.first.data(),
                 matrix.second.data(), &error) != PYHIP_AOT_OK) {
      throw pyhip_aot::Exception(error);
    }
    return matrix;
  };
  std::deque<std::future<Matrix>> started;
  for (int64_t i = 0; i < matrices; ++i) {
    while (std::ssize(started) < std::min(kMatricesAtOnce, matrices - i))
      started.push_back(std::async(std::launch::async, make, seeds_()));
    const auto [codes, scales] = started.front().get();
    started.pop_front();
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
