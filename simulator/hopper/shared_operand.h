// How wgmma and tcgen05 find 32 bytes of each row of an operand in shared memory. The layouts
// follow the PTX ISA, and share no code with the kernels.
#pragma once

#include "simulator/fault.h"
#include "simulator/hopper/tensor_map.h"

namespace pyhip_aot::simulator::hopper {

struct SharedOperand {
  uint64_t descriptor;
  bool is_transposed;
  int value_bytes;

  // Calls visit(row, k, chunk, index in it), with rows counted from `first_row`. chunk_at(offset)
  // checks and gives 16 bytes.
  template <class ChunkAt, class Visit>
  void for_each_value(int first_row, int rows, const ChunkAt& chunk_at, const Visit& visit) const {
    const uint32_t start = field(0), leading = field(16), stride = field(32);
    const bool is_swizzled = descriptor >> 62 != 0;
    const uint32_t line = is_swizzled ? 256 >> (descriptor >> 62) : kChunkBytes;
    if (is_transposed && (!is_swizzled || value_bytes != 2))
      fault("the simulator transposes only swizzled operands of 16 bits");
    const int values = static_cast<int>(kChunkBytes) / value_bytes;
    const auto chunk = [&](uint32_t offset) {
      return chunk_at(swizzled(start + offset, is_swizzled ? line : 0));
    };
    for (int row = 0; row < rows; row += is_transposed ? values : 1) {
      const uint32_t at = first_row + row;
      for (int k = 0; k < 2 * values; k += is_transposed ? 1 : values) {
        if (is_transposed) {
          const std::byte* bytes =
              chunk(2 * at / line * leading + 2 * at % line + k / 8 * stride + k % 8 * line);
          for (int i = 0; i < values; ++i) visit(row + i, k, bytes, i);
        } else {
          const std::byte* bytes = chunk(at / 8 * stride + at % 8 * line +
                                         k / values * (is_swizzled ? kChunkBytes : leading));
          for (int i = 0; i < values; ++i) visit(row, k + i, bytes, i);
        }
      }
    }
  }

  uint32_t field(int shift) const {
    return static_cast<uint32_t>(descriptor >> shift & 0x3FFF) << 4;
  }
};

}  // namespace pyhip_aot::simulator::hopper
