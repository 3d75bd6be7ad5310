// Counts LDS bank conflicts. A bank is 4 bytes wide, and a wave's access is served in phases.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "simulator/architecture.h"
#include "simulator/counters.h"

namespace pyhip_aot::simulator {

// One LDS instruction of one wave.
struct WaveAccess {
  uint32_t bytes = 0;
  bool write = false;
  uint64_t lanes = 0;  // a bit for each that takes part
  std::array<uint32_t, kMaxWaveSize> offsets{};
};

// The cycles that the access takes beyond one for each phase.
int bank_conflicts(const Architecture& architecture, const WaveAccess& access);

// Lanes run one after another, so this puts their accesses back together: the n-th of a width and
// direction that each lane makes between two meetings of the wave is one instruction.
class AccessLog {
 public:
  void record(int lane, uint32_t offset, uint32_t bytes, bool write);
  void flush(const Architecture& architecture, Counters& counters);

 private:
  struct Kind {
    std::vector<WaveAccess> accesses;
    std::array<uint32_t, kMaxWaveSize> made{};
  };

  static constexpr int kWidths = 5;  // 1 to 16 bytes
  std::array<Kind, size_t{2} * kWidths> kinds_;
};

}  // namespace pyhip_aot::simulator
