// TMA's view of a tensor. A simulated descriptor is the request that it was encoded from.
#pragma once

#include <array>
#include <vector>

#include "runtime/drivers/driver.h"

namespace pyhip_aot::simulator::hopper {

inline constexpr uint32_t kChunkBytes = 16;

// The swizzles of TMA and wgmma are a function of the address alone. 0 is none.
inline uint32_t swizzled(uint32_t offset, uint32_t swizzle_bytes) {
  return swizzle_bytes == 0 ? offset : offset ^ (offset >> 3 & (swizzle_bytes - kChunkBytes));
}

// Throws Error for what cuTensorMapEncodeTiled refuses.
void encode_tensor_map(const runtime::TensorMapRequest& request, std::byte* map);
void move_tensor_map(void* base, std::byte* map);

// A piece of a copy, of which the first `bytes` lie in the tensor.
struct BoxChunk {
  uint32_t shared_offset = 0;
  std::byte* global = nullptr;
  uint32_t bytes = 0;
  uint32_t size = kChunkBytes;
};

// `corner` has `rank` coordinates, the contiguous axis first. Throws Fault.
std::vector<BoxChunk> chunks_of_box(const void* map, int rank, const int* corner,
                                    uint32_t shared_offset);

}  // namespace pyhip_aot::simulator::hopper
