// The targets that can be simulated, and what differs between them.
#pragma once

#include <cstdint>
#include <string_view>

namespace pyhip_aot::simulator {

inline constexpr int kMaxWaveSize = 64;

// The first GPUs that had a set of instructions. kAmpere is mma.sync alone.
enum class Generation : uint8_t { kCdna2, kCdna3, kCdna4, kRdna3, kRdna4, kAmpere, kHopper };

struct Architecture {
  std::string_view target;
  Generation generation;
  int wave_size;
  uint32_t lds_bytes;
  bool flushes_subnormals;  // in its matrix instructions
  bool has_tcgen05;
};

// Throws Error, listing the known targets, for any other.
Architecture find_architecture(std::string_view name);

}  // namespace pyhip_aot::simulator
