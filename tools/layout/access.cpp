#include "tools/layout/access.h"

#include <bit>

#include "simulator/banks.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

constexpr int64_t kWidestAccess = 16;

int index_of(const TileAccess& access, int thread, int value) {
  return access.fragment.layout(thread + access.fragment.threads() * value);
}

// The byte at which a thread's vector starts.
int64_t first_byte(const TileAccess& access, int thread, int value) {
  const int first = access.offsets[index_of(access, thread, value)];
  for (int i = 1; i < access.vector; ++i) {
    if (access.offsets[index_of(access, thread, value + i)] - i != first) {
      refuse("values {} to {} of thread {} are not neighbours in memory; lower --vector", value,
             value + access.vector - 1, thread);
    }
  }
  if (first % access.vector != 0) {
    refuse("value {} of thread {} lies at {}, which is no multiple of --vector", value, thread,
           first);
  }
  return int64_t{first} * access.element_bytes;
}

// A lane is in conflict if it and one other would be, on their own.
bool meets_another(const simulator::Architecture& architecture, simulator::WaveAccess wave,
                   int lane, int lanes) {
  for (int other = 0; other < lanes; ++other) {
    wave.lanes = uint64_t{1} << lane | uint64_t{1} << other;
    if (bank_conflicts(architecture, wave) > 0) return true;
  }
  return false;
}

}  // namespace

BankReport count_conflicts(const TileAccess& access, std::string_view target) {
  const int64_t bytes = int64_t{access.element_bytes} * access.vector;
  if (bytes > kWidestAccess || !std::has_single_bit(static_cast<uint64_t>(bytes)))
    refuse("--bytes times --vector is {}; an instruction moves 1, 2, 4, 8 or 16 bytes", bytes);
  const int threads = access.fragment.threads(), values = access.fragment.values();
  if (values % access.vector != 0)
    refuse("--vector {} does not divide a thread's {}", access.vector, counted(values, "value"));

  const simulator::Architecture architecture = simulator::find_architecture(target);
  BankReport report{.is_in_conflict = std::vector<bool>(access.offsets.size())};
  for (int first = 0; first < threads; first += architecture.wave_size) {
    const int lanes = std::min(architecture.wave_size, threads - first);
    for (int value = 0; value < values; value += access.vector) {
      simulator::WaveAccess wave{static_cast<uint32_t>(bytes), access.is_write};
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t byte = first_byte(access, first + lane, value);
        if (byte > INT32_MAX) refuse("the tile reaches past 2 GiB");
        wave.lanes |= uint64_t{1} << lane;
        wave.offsets[lane] = static_cast<uint32_t>(byte);
      }
      const int conflicts = bank_conflicts(architecture, wave);
      ++report.instructions;
      report.conflicts += conflicts;
      for (int lane = 0; lane < lanes && conflicts > 0; ++lane) {
        if (!meets_another(architecture, wave, lane, lanes)) continue;
        for (int i = 0; i < access.vector; ++i)
          report.is_in_conflict[index_of(access, first + lane, value + i)] = true;
      }
    }
  }
  return report;
}

}  // namespace pyhip_aot::tools
