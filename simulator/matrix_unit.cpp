#include "simulator/matrix_unit.h"

#include <cstdint>
#include <cstring>

#include "simulator/fault.h"
#include "simulator/formats.h"

namespace pyhip_aot::simulator {
namespace {

using Lanes = std::span<const sim_abi::Matrix* const>;
using sim_abi::Format;

enum class Encoding : uint8_t {
  kBf16,
  kFp16,
  kFlushedBf16,
  kFlushedFp16,
  kE2m1,
  kE4m3,
  kE4m3Fnuz,
  kInt8
};

Encoding encoding_of(Format format, const Architecture& architecture) {
  if (format == Format::kFp8 || format == Format::kScaledFp8) {
    return architecture.generation == Generation::kCdna3 ? Encoding::kE4m3Fnuz : Encoding::kE4m3;
  }
  if (format == Format::kInt8) return Encoding::kInt8;
  if (format == Format::kScaledFp4) return Encoding::kE2m1;
  if (architecture.flushes_subnormals)
    return format == Format::kBf16 ? Encoding::kFlushedBf16 : Encoding::kFlushedFp16;
  return format == Format::kBf16 ? Encoding::kBf16 : Encoding::kFp16;
}

float half_value(Encoding encoding, uint16_t bits) {
  if (encoding == Encoding::kFlushedBf16) return (bits & 0x7F80) == 0 ? 0 : bf16_value(bits);
  if (encoding == Encoding::kFlushedFp16) return (bits & 0x7C00) == 0 ? 0 : fp16_value(bits);
  return fp16_value(bits);
}

// In every instruction lane l holds row l % size of A, and column l % size of B and of the result.
// Its group is l / size, and group g holds k = values * g + e as its element e,
// except that 32 8-bit values come in two runs of 16.
template <int size, int values, int groups>
struct Operands {
  static constexpr int kDepth = values * groups;
  float a[size][kDepth];
  float b[kDepth][size];

  // NOLINTNEXTLINE(*-member-init): every element is decoded
  Operands(Encoding encoding, Lanes lanes) {
    for (int lane = 0; lane < size * groups; ++lane) {
      decode(encoding, lanes[lane]->a, lane, [&](int k) -> float& { return a[lane % size][k]; });
      decode(encoding, lanes[lane]->b, lane, [&](int k) -> float& { return b[k][lane % size]; });
    }
  }

  template <class At>
  static void decode(Encoding encoding, const void* registers, int lane, const At& at) {
    const int first = values * (lane / size);
    const auto* bytes = static_cast<const uint8_t*>(registers);
    if (encoding == Encoding::kE4m3 || encoding == Encoding::kE4m3Fnuz) {
      for (int e = 0; e < values; ++e) {
        const int k = values == 32 ? 16 * (lane / size + groups * (e / 16)) + e % 16 : first + e;
        at(k) = e4m3_value(bytes[e], encoding == Encoding::kE4m3Fnuz);
      }
      return;
    }
    if (encoding == Encoding::kInt8) {
      for (int e = 0; e < values; ++e) at(first + e) = static_cast<int8_t>(bytes[e]);
      return;
    }
    if (encoding == Encoding::kE2m1) {
      for (int e = 0; e < values; ++e) {
        at(first + e) = e2m1_value(bytes[e / 2] >> 4 * (e % 2));
      }
      return;
    }
    uint16_t bits[values];
    std::memcpy(bits, registers, sizeof(bits));
    if (encoding == Encoding::kBf16) {
      for (int e = 0; e < values; ++e) at(first + e) = bf16_value(bits[e]);
      return;
    }
    for (int e = 0; e < values; ++e) at(first + e) = half_value(encoding, bits[e]);
  }

  // Sets sums[column] to the sum over `count` values of k, from `first`.
  void row_product(int row, int first, int count, float (&sums)[size]) const {
    for (int column = 0; column < size; column += 8) {
      const std::array products =
          row_times_eight_columns(&a[row][first], &b[first][column], size, count);
      std::memcpy(sums + column, products.data(), sizeof(products));
    }
  }
};

template <int size, class RowOf>
void accumulate(const float (&product)[size][size], Lanes lanes, const RowOf& row_of,
                bool is_integer = false) {
  const int wave_size = static_cast<int>(lanes.size());
  const int results = size * size / wave_size;
  for (int lane = 0; lane < wave_size; ++lane) {
    float* c = lanes[lane]->c;
    for (int r = 0; r < results; ++r)
      add_product(c[r], product[row_of(lane, r)][lane % size], is_integer);
  }
}

template <int size, int values, int groups, class RowOf>
void dense(Encoding encoding, Lanes lanes, const RowOf& row_of) {
  const Operands<size, values, groups> operands(encoding, lanes);
  float product[size][size];
  for (int row = 0; row < size; ++row) operands.row_product(row, 0, values * groups, product[row]);
  accumulate(product, lanes, row_of, encoding == Encoding::kInt8);
}

template <int size>
constexpr auto kMfmaRow =
    [](int lane, int r) { return 4 * (lane / size) + 4 * (64 / size) * (r / 4) + r % 4; };

// Lane l gives the scale of its own row or column, for the block l / size.
template <int size>
void scaled_mfma(Encoding encoding, Lanes lanes) {
  constexpr int kGroups = 64 / size;
  const Operands<size, 32, kGroups> operands(encoding, lanes);
  double a_scales[64];
  double b_scales[64];
  for (int lane = 0; lane < 64; ++lane) {
    a_scales[lane] = e8m0_value(lanes[lane]->a_scale);
    b_scales[lane] = e8m0_value(lanes[lane]->b_scale);
  }
  float product[size][size] = {};
  for (int row = 0; row < size; ++row) {
    for (int group = 0; group < kGroups; ++group) {
      float sums[size];
      operands.row_product(row, 32 * group, 32, sums);
      for (int column = 0; column < size; ++column) {
        product[row][column] += static_cast<float>(sums[column] * a_scales[size * group + row] *
                                                   b_scales[size * group + column]);
      }
    }
  }
  accumulate(product, lanes, kMfmaRow<size>);
}

template <int size>
bool try_mfma(const Architecture& architecture, Format format, int operand_bytes, Lanes lanes) {
  const Generation generation = architecture.generation;
  const bool wide = operand_bytes == 16 && generation == Generation::kCdna4;
  const Encoding encoding = encoding_of(format, architecture);
  if (format == Format::kInt8) {
    if (operand_bytes == 4 && generation == Generation::kCdna2) {
      dense<size, 4, 64 / size>(encoding, lanes, kMfmaRow<size>);
    } else if (operand_bytes == 8 && generation != Generation::kCdna2) {
      dense<size, 8, 64 / size>(encoding, lanes, kMfmaRow<size>);
    } else if (wide) {
      dense<size, 16, 64 / size>(encoding, lanes, kMfmaRow<size>);
    } else {
      return false;
    }
  } else if (format == Format::kFp8) {
    if (operand_bytes == 32 && generation == Generation::kCdna4) {
      dense<size, 32, 64 / size>(encoding, lanes, kMfmaRow<size>);
    } else if (operand_bytes == 8 && generation != Generation::kCdna2) {
      dense<size, 8, 64 / size>(encoding, lanes, kMfmaRow<size>);
    } else {
      return false;
    }
  } else if (format == Format::kScaledFp4 || format == Format::kScaledFp8) {
    if (generation != Generation::kCdna4) return false;
    if (operand_bytes != (format == Format::kScaledFp4 ? 16 : 32)) return false;
    scaled_mfma<size>(encoding, lanes);
  } else if (wide) {
    dense<size, 8, 64 / size>(encoding, lanes, kMfmaRow<size>);
  } else if (operand_bytes == 8) {
    dense<size, 4, 64 / size>(encoding, lanes, kMfmaRow<size>);
  } else {
    return false;
  }
  return true;
}

void require_repeated_halves(Lanes lanes, int operand_bytes) {
  for (int lane = 0; lane < 16; ++lane) {
    if (std::memcmp(lanes[lane]->a, lanes[lane + 16]->a, operand_bytes) != 0 ||
        std::memcmp(lanes[lane]->b, lanes[lane + 16]->b, operand_bytes) != 0) {
      fault("wrong WMMA layout: on RDNA3 lane ", lane + 16, " must repeat lane ", lane);
    }
  }
}

bool try_wmma(const Architecture& architecture, Format format, int operand_bytes, Lanes lanes) {
  const Generation generation = architecture.generation;
  if (format == Format::kScaledFp4 || format == Format::kScaledFp8) return false;
  const Encoding encoding = encoding_of(format, architecture);
  const bool is_fp8 = format == Format::kFp8;
  const int value_bytes = is_fp8 || format == Format::kInt8 ? 1 : 2;
  if (generation == Generation::kRdna3 && operand_bytes == 16 * value_bytes && !is_fp8) {
    require_repeated_halves(lanes, operand_bytes);
    dense<16, 16, 1>(encoding, lanes, [](int lane, int r) { return 2 * r + lane / 16; });
  } else if (generation == Generation::kRdna4 && operand_bytes == 8 * value_bytes) {
    dense<16, 8, 2>(encoding, lanes, [](int lane, int r) { return 8 * (lane / 16) + r; });
  } else {
    return false;
  }
  return true;
}

// mma.m16n8k16. With g = lane / 4 and t = lane % 4, a lane's pairs along k start at
//   a: (g, 2t), (g + 8, 2t), (g, 2t + 8), (g + 8, 2t + 8)    b: (g, 2t), (g, 2t + 8)
// and its sums are at (g, 2t), (g, 2t + 1), (g + 8, 2t), (g + 8, 2t + 1).
// On signed bytes it is m16n8k32, and each pair is four values.
void mma_sync(Format format, Lanes lanes) {
  const bool is_integer = format == Format::kInt8;
  const int run = is_integer ? 4 : 2;
  const int depth = 8 * run;
  float a[16][32];
  float b[32][8];
  for (int lane = 0; lane < 32; ++lane) {
    const auto value = [&](const void* registers, int e) -> float {
      if (is_integer) return static_cast<const int8_t*>(registers)[e];
      uint16_t bits = 0;
      std::memcpy(&bits, static_cast<const std::byte*>(registers) + 2 * e, sizeof(bits));
      return format == Format::kBf16 ? bf16_value(bits) : fp16_value(bits);
    };
    for (int word = 0; word < 4; ++word) {
      for (int e = 0; e < run; ++e) {
        const int k = run * (lane % 4) + e;
        a[lane / 4 + 8 * (word % 2)][k + depth / 2 * (word / 2)] =
            value(lanes[lane]->a, run * word + e);
        if (word < 2) b[k + depth / 2 * word][lane / 4] = value(lanes[lane]->b, run * word + e);
      }
    }
  }
  for (int row = 0; row < 16; ++row) {
    const std::array products = row_times_eight_columns(a[row], b[0], 8, depth);
    for (int column = 0; column < 8; ++column) {
      add_product(lanes[4 * (row % 8) + column / 2]->c[2 * (row / 8) + column % 2],
                  products[column], is_integer);
    }
  }
}

}  // namespace

void run_matrix_instruction(const Architecture& architecture, int detail, Lanes lanes) {
  const auto format = static_cast<Format>(detail >> 16);
  const int size = detail >> 8 & 255;
  const int operand_bytes = detail & 255;
  if (architecture.generation >= Generation::kAmpere &&
      (format <= Format::kFp16 || format == Format::kInt8))
    return mma_sync(format, lanes);
  const bool mfma = architecture.wave_size == 64;
  if (mfma && size == 16 && try_mfma<16>(architecture, format, operand_bytes, lanes)) return;
  if (mfma && size == 32 && try_mfma<32>(architecture, format, operand_bytes, lanes)) return;
  if (!mfma && size == 16 && try_wmma(architecture, format, operand_bytes, lanes)) return;
  fault(architecture.target, " has no ", size, "x", size, " matrix instruction for ", operand_bytes,
        " bytes of this type in a lane");
}

}  // namespace pyhip_aot::simulator
