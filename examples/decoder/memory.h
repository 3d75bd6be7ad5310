// The layer's tensors: seeded random weights in each format, and a copy on disk if one is wanted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <random>
#include <span>

#include "gpu.h"

namespace decoder {

using Bf16 = uint16_t;

// Weights [rows, columns], of one matrix or of several stacked.
struct Quantised {
  const void* codes;
  const void* scales;
};

class Memory {
 public:
  // With a `folder`, each named tensor is also written there, as raw bytes.
  Memory(Gpu& gpu, uint64_t seed, std::filesystem::path folder);

  template <class T = Bf16>
  T* scratch(int64_t count) {
    return static_cast<T*>(gpu_.allocate(count * sizeof(T)));
  }

  template <class T>
  T* holding(const std::string& name, const std::vector<T>& values) {
    T* device = scratch<T>(std::ssize(values));
    write(name, device, values);
    return device;
  }

  template <class T>
  void write(const std::string& name, T* device, const std::vector<T>& values) {
    gpu_.copy(device, values.data(), values.size() * sizeof(T));
    append(name, std::as_bytes(std::span(values)));
  }

  template <class T>
  std::vector<T> read(const std::string& name, const T* device, int64_t count) {
    std::vector<T> values(count);
    gpu_.copy(values.data(), device, count * sizeof(T));
    append(name, std::as_bytes(std::span(values)));
    return values;
  }

  // Close to normal.
  std::vector<float> random(int64_t count, float deviation, float mean = 0);
  std::vector<Bf16> random_bf16(int64_t count, float deviation, float mean = 0);

  // These keep the size of what they multiply.
  const Bf16* dense(const std::string& name, int64_t rows, int64_t columns);
  Quantised mxfp4(const std::string& name, int64_t matrices, int64_t rows, int64_t columns);
  Quantised fp8(const std::string& name, int64_t matrices, int64_t rows, int64_t columns,
                const char* format, const char* scale_rounding);

 private:
  template <class Scale, class Quantise>
  Quantised quantised(const std::string& name, int64_t matrices, int64_t rows, int64_t columns,
                      int64_t code_bytes, int64_t scale_count, Quantise quantise);
  void append(const std::string& name, std::span<const std::byte> bytes) const;

  Gpu& gpu_;
  std::mt19937_64 seeds_;
  std::filesystem::path folder_;
};

}  // namespace decoder
