// The shuffled layouts of weights and scales.
#include <cstring>

#include "runtime/package/layout.h"
#include "runtime/weights/arguments.h"

namespace pyhip_aot::runtime {
namespace {

struct PaddedScales {
  bool is_mxfp4;
  size_t rows;
  size_t columns;

  PaddedScales(int64_t plain_rows, int64_t plain_columns, const char* layout)
      : is_mxfp4(choose("layout", layout, {"shuffled", "128x4"}) == 0),
        rows(round_up(plain_rows, is_mxfp4 ? 256 : 128)),
        columns(round_up(plain_columns, is_mxfp4 ? 8 : 4)) {
    require_extent("rows", plain_rows);
    require_extent("columns", plain_columns);
  }

  size_t position(size_t r, size_t g) const {
    if (is_mxfp4) {
      return (r / 32 * 32 * columns) + (g / 8 * 256) + (g % 4 * 64) + (r % 16 * 4) +
             (g / 4 % 2 * 2) + (r / 16 % 2);
    }
    return (r / 128 * 128 * columns) + (g / 4 * 512) + (r % 32 * 16) + (r / 32 % 4 * 4) + (g % 4);
  }
};

}  // namespace
}  // namespace pyhip_aot::runtime

using namespace pyhip_aot::runtime;

pyhip_aot_status pyhip_aot_shuffle_weights(const void* plain, int64_t rows, int64_t row_bytes,
                                           void* shuffled, pyhip_aot_error* error) {
  return guarded(error, [&] {
    constexpr int64_t kSide = 16;
    require_extent("rows", rows, kSide);
    require_extent("row_bytes", row_bytes, kSide);
    if (rows * row_bytes == 0) return;
    const auto* from = static_cast<const uint8_t*>(required(plain, "plain"));
    auto* to = static_cast<uint8_t*>(required(shuffled, "shuffled"));
    if (from == to)
      fail(PYHIP_AOT_INVALID_ARGUMENT, "weights cannot be shuffled in place; give another buffer");
    for (int64_t band = 0; band < rows; band += kSide) {
      for (int64_t x = 0; x < row_bytes; x += kSide) {
        for (int64_t row = band; row < band + kSide; ++row, to += kSide) {
          std::memcpy(to, from + (row * row_bytes) + x, kSide);
        }
      }
    }
  });
}

pyhip_aot_status pyhip_aot_shuffled_scale_bytes(int64_t rows, int64_t columns, const char* layout,
                                                size_t* bytes, pyhip_aot_error* error) {
  return guarded(error, [&] {
    const PaddedScales padded(rows, columns, layout);
    *required(bytes, "bytes") = padded.rows * padded.columns;
  });
}

pyhip_aot_status pyhip_aot_shuffle_scales(const uint8_t* plain, int64_t rows, int64_t columns,
                                          const char* layout, uint8_t* shuffled,
                                          pyhip_aot_error* error) {
  return guarded(error, [&] {
    const PaddedScales padded(rows, columns, layout);
    if (rows * columns == 0) return;
    if (required(plain, "plain") == required(shuffled, "shuffled")) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, "scales cannot be shuffled in place; give another buffer");
    }
    std::memset(shuffled, padded.is_mxfp4 ? 0x7F : 0, padded.rows * padded.columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        shuffled[padded.position(row, column)] = *plain++;
    }
  });
}
