#include "simulator/hopper/tensor_map.h"

#include <algorithm>
#include <cstring>

#include "simulator/fault.h"

namespace pyhip_aot::simulator::hopper {

using runtime::TensorMapRequest;

void encode_tensor_map(const TensorMapRequest& request, std::byte* map) {
  const auto require = [](bool holds, const auto&... rule) {
    if (!holds) runtime::fail(PYHIP_AOT_DRIVER_ERROR, "a tensor map needs ", rule...);
  };
  require(reinterpret_cast<uintptr_t>(request.base) % kChunkBytes == 0, "a base on 16 bytes");
  for (uint32_t axis = 0; axis < request.rank; ++axis) {
    require(request.shape[axis] - 1 < uint64_t{1} << 32, "sizes from 1 to 2^32, not ",
            request.shape[axis]);
    require(request.box[axis] - 1 < 256, "a box of 1 to 256 a side, not ", request.box[axis]);
    const uint64_t stride = axis == 0 ? 0 : request.stride_bytes[axis - 1];
    require(stride % kChunkBytes == 0 && stride < uint64_t{1} << 40,
            "strides that are multiples of 16 bytes under 2^40, not ", stride);
  }
  const uint32_t row_bytes = request.box[0] * request.element_bytes;
  require(request.swizzle_bytes == 0 ? row_bytes % kChunkBytes == 0
                                     : row_bytes == request.swizzle_bytes,
          "a box as wide as its swizzle, or a multiple of 16 bytes, not ", row_bytes);
  static_assert(sizeof(request) <= 128);
  std::memcpy(map, &request, sizeof(request));
}

void move_tensor_map(void* base, std::byte* map) {
  TensorMapRequest request{};
  std::memcpy(&request, map, sizeof(request));
  request.base = base;
  encode_tensor_map(request, map);
}

std::vector<BoxChunk> chunks_of_box(const void* map, int rank, const int* corner,
                                    uint32_t shared_offset) {
  TensorMapRequest tensor{};
  std::memcpy(&tensor, map, sizeof(tensor));
  if (std::cmp_not_equal(rank, tensor.rank)) {
    fault("TMA is given ", rank, " coordinates for a tensor map of rank ", tensor.rank);
  }
  const int64_t first_byte = int64_t{corner[0]} * tensor.element_bytes;
  const auto tensor_row_bytes = static_cast<int64_t>(tensor.shape[0] * tensor.element_bytes);
  if (first_byte % kChunkBytes != 0) fault("a box starts at byte ", first_byte, " of its rows");
  if (shared_offset % 128 != 0) fault("a box is misaligned at LDS byte ", shared_offset);

  uint32_t rows = 1;
  for (int axis = 1; axis < rank; ++axis) rows *= tensor.box[axis];
  std::vector<BoxChunk> chunks;
  for (uint32_t row = 0; row < rows; ++row) {
    uint64_t row_start = 0;
    bool inside = true;
    for (uint32_t axis = 1, rest = row; axis < tensor.rank; rest /= tensor.box[axis++]) {
      const auto index = static_cast<uint64_t>(int64_t{corner[axis]} + rest % tensor.box[axis]);
      inside &= index < tensor.shape[axis];
      row_start += index * tensor.stride_bytes[axis - 1];
    }
    for (uint32_t byte = 0; byte < tensor.box[0] * tensor.element_bytes; byte += kChunkBytes) {
      const int64_t at = first_byte + byte;
      const int64_t bytes =
          inside && at >= 0 ? std::clamp<int64_t>(tensor_row_bytes - at, 0, kChunkBytes) : 0;
      chunks.push_back(
          {swizzled(shared_offset, tensor.swizzle_bytes),
           bytes == 0 ? nullptr : static_cast<std::byte*>(tensor.base) + row_start + at,
           static_cast<uint32_t>(bytes)});
      shared_offset += kChunkBytes;
    }
  }
  return chunks;
}

}  // namespace pyhip_aot::simulator::hopper
