#include "simulator/banks.h"

#include <algorithm>
#include <bit>
#include <span>

namespace pyhip_aot::simulator {
namespace {

constexpr uint32_t lanes(int first, int last) { return ~0U >> (31 - last + first) << first; }

// The phases of lanes 0 to 31. Lanes 32 to 63 repeat them.
constexpr uint32_t kOnePhase[] = {lanes(0, 31)};
constexpr uint32_t kHalves[] = {lanes(0, 15), lanes(16, 31)};
constexpr uint32_t kEights[] = {lanes(0, 7), lanes(8, 15), lanes(16, 23), lanes(24, 31)};
constexpr uint32_t kCdna3WideRead[] = {lanes(0, 3) | lanes(20, 23), lanes(4, 7) | lanes(16, 19),
                                       lanes(8, 11) | lanes(28, 31), lanes(12, 15) | lanes(24, 27)};
constexpr uint32_t kCdna4WideRead[] = {lanes(0, 3) | lanes(12, 15) | lanes(20, 27),
                                       lanes(4, 11) | lanes(16, 19) | lanes(28, 31)};

struct Schedule {
  uint32_t banks;
  std::span<const uint32_t> phases;
};

// docs/simulator.md says which of these are published and which are assumed.
Schedule schedule_of(Generation generation, uint32_t bytes, bool write) {
  if (bytes <= 4) return {32, kOnePhase};
  if (!write && generation == Generation::kCdna4) {
    return bytes == 8 ? Schedule{64, kOnePhase} : Schedule{64, kCdna4WideRead};
  }
  if (bytes == 8) return {32, kHalves};
  const bool cdna = generation == Generation::kCdna2 || generation == Generation::kCdna3;
  return !write && cdna ? Schedule{32, kCdna3WideRead} : Schedule{32, kEights};
}

// Accesses are aligned to their width, so two either share all their banks or none, and lanes at
// one address are served together.
int cycles_of_phase(const WaveAccess& access, uint64_t phase, uint32_t banks) {
  const int width_log = std::countr_zero(std::max(access.bytes, 4U));
  const uint32_t bank_mask = (banks * 4 >> width_log) - 1;
  std::array<uint32_t, 32> seen{};
  std::array<uint8_t, 32> depth{};
  auto* seen_end = seen.begin();
  int cycles = 1;
  for (; phase != 0; phase &= phase - 1) {
    const uint32_t unit = access.offsets[std::countr_zero(phase)] >> width_log;
    uint8_t& queued = depth[unit & bank_mask];
    if (queued != 0 && std::find(seen.begin(), seen_end, unit) != seen_end) continue;
    *seen_end++ = unit;
    cycles = std::max<int>(cycles, ++queued);
  }
  return cycles;
}

}  // namespace

int bank_conflicts(const Architecture& architecture, const WaveAccess& access) {
  const Schedule schedule = schedule_of(architecture.generation, access.bytes, access.write);
  int conflicts = 0;
  for (int first = 0; first < architecture.wave_size; first += 32) {
    for (const uint64_t phase : schedule.phases) {
      conflicts += cycles_of_phase(access, phase << first & access.lanes, schedule.banks) - 1;
    }
  }
  return conflicts;
}

void AccessLog::record(int lane, uint32_t offset, uint32_t bytes, bool write) {
  Kind& kind = kinds_[(write ? kWidths : 0) + std::countr_zero(bytes)];
  const uint32_t index = kind.made[lane]++;
  if (index == kind.accesses.size()) kind.accesses.push_back({bytes, write});
  kind.accesses[index].lanes |= uint64_t{1} << lane;
  kind.accesses[index].offsets[lane] = offset;
}

void AccessLog::flush(const Architecture& architecture, Counters& counters) {
  for (Kind& kind : kinds_) {
    if (kind.accesses.empty()) continue;
    for (const WaveAccess& access : kind.accesses) {
      ++counters.lds_accesses;
      counters.lds_bank_conflicts += bank_conflicts(architecture, access);
    }
    kind.accesses.clear();
    kind.made = {};
  }
}

}  // namespace pyhip_aot::simulator
