#include "tools/isa/issue_model.h"

#include <algorithm>
#include <array>
#include <deque>

namespace pyhip_aot::tools {
namespace {

constexpr int kSimds = 4;
constexpr int kMostInMemory = 63;  // as many as a wave's counters can count
constexpr int kMostInLds = 15;

enum Stall : uint8_t {
  kNone,
  kMatrixPipe,
  kVectorPipe,
  kLdsPipe,
  kMemoryPipe,
  kLdsData,
  kMemoryData,
  kBarrier,
  kStalls
};
constexpr std::array<const char*, kStalls> kStallNames = {
    "",         "matrix pipe", "vector pipe", "LDS pipe", "memory pipe",
    "LDS data", "memory data", "barrier"};

// Accesses that a wave has started, by when they end. They end in order.
class Outstanding {
 public:
  void add(int64_t end) { ends_.push_back(std::max(end, ends_.empty() ? 0 : ends_.back())); }

  bool exceeds(std::optional<int> count, int64_t now) {
    while (!ends_.empty() && ends_.front() <= now) ends_.pop_front();
    return count && std::ssize(ends_) > *count;
  }

 private:
  std::deque<int64_t> ends_;
};

struct Wave {
  const Turn* turn;
  int block;
  int64_t barriers;  // that it has come to
  bool is_at_barrier;
  size_t next = 0;
  int64_t busy_until = 0;
  int priority = 0;
  Outstanding memory = {};
  Outstanding lds = {};
};

struct Simd {
  std::vector<Wave*> waves;  // the oldest first
  int64_t vector_free = 0;
  int64_t matrix_free = 0;
  std::array<int64_t, 3> last_issue = {-1, -1, -1};  // of a scalar, an LDS and a memory instruction
};

class Cu {
 public:
  Cu(const MainLoop& loop, const CuTiming& timing, int blocks, int block_waves)
      : timing_(timing), block_waves_(block_waves), arrivals_(blocks) {
    for (int i = 0; i < blocks * block_waves; ++i) {
      const bool is_upper = 2 * (i % block_waves) >= block_waves;
      const bool starts_late = is_upper && loop.is_staggered;
      waves_.push_back({is_upper ? &loop.upper : &loop.lower, i / block_waves, starts_late ? 1 : 0,
                        starts_late});
      simds_[i % kSimds].waves.push_back(&waves_.back());
      arrivals_[i / block_waves] += starts_late ? 1 : 0;
    }
  }

  // Until the waves have made so many turns in the mean.
  LoopEstimate run(double turns) {
    const int64_t start = now_;
    const auto wave_count = static_cast<double>(waves_.size());
    stalls_ = {};
    matrix_cycles_ = loaded_bytes_ = 0;
    for (turns_ = 0; turns_ < turns * wave_count; now_ += timing_.slot) {
      for (Simd& simd : simds_) issue_on(simd);
    }
    const auto elapsed = static_cast<double>(now_ - start);
    LoopEstimate estimate = {elapsed / turns,
                             std::min(1.0, static_cast<double>(matrix_cycles_) / kSimds / elapsed)};
    estimate.loaded_bytes = static_cast<double>(loaded_bytes_) / elapsed;
    for (int stall = kNone + 1; stall < kStalls; ++stall)
      estimate.waits[kStallNames[stall]] =
          static_cast<double>(stalls_[stall]) * timing_.slot / elapsed / wave_count;
    return estimate;
  }

 private:
  void issue_on(Simd& simd) {
    constexpr int kPriorities = 4;
    for (int priority = kPriorities - 1; priority >= 0; --priority) {
      for (Wave* wave : simd.waves) {
        if (wave->priority == priority && wave->busy_until <= now_) step(simd, *wave);
      }
    }
  }

  void step(Simd& simd, Wave& wave) {
    wave.busy_until = now_ + timing_.slot;
    if (wave.is_at_barrier) {
      wave.is_at_barrier = arrivals_[wave.block] < wave.barriers * block_waves_;
      stalls_[kBarrier] += 1;
      if (!wave.is_at_barrier) wave.busy_until = now_ + timing_.barrier;
      return;
    }
    const Instruction& instruction = *(*wave.turn)[wave.next];
    if (const std::optional<Stall> stall = obstacle(simd, wave, instruction)) {
      stalls_[*stall] += 1;
      return;
    }
    issue(simd, wave, instruction);
    wave.next = (wave.next + 1) % wave.turn->size();
    turns_ += 1.0 / static_cast<double>(wave.turn->size());
  }

  std::optional<Stall> obstacle(Simd& simd, Wave& wave, const Instruction& instruction) const {
    switch (instruction.pipe) {
      case Pipe::kMatrix:
      case Pipe::kVector:
        if ((instruction.pipe == Pipe::kMatrix || instruction.excludes_matrix) &&
            simd.matrix_free > now_)
          return kMatrixPipe;
        if (simd.vector_free > now_) return kVectorPipe;
        break;
      case Pipe::kLds:
        if (simd.last_issue[1] == now_ || lds_free_ > now_ + timing_.lds_backlog ||
            wave.lds.exceeds(kMostInLds, now_))
          return kLdsPipe;
        break;
      case Pipe::kMemory:
        if (simd.last_issue[2] == now_ || memory_free_ > now_ + timing_.memory_backlog ||
            wave.memory.exceeds(kMostInMemory, now_))
          return kMemoryPipe;
        break;
      case Pipe::kScalar:
      case Pipe::kScalarMemory:
        if (simd.last_issue[0] == now_) return kNone;
        break;
      case Pipe::kWait:
        if (wave.memory.exceeds(instruction.memory_count, now_)) return kMemoryData;
        if (wave.lds.exceeds(instruction.lds_count, now_)) return kLdsData;
        break;
      default:
        break;
    }
    return std::nullopt;
  }

  // Gives when the pipe has passed them.
  int64_t pass(int64_t& free, int bytes, int bytes_a_cycle) const {
    return free = std::max(free, now_) + std::max(2, bytes / bytes_a_cycle);
  }

  void issue(Simd& simd, Wave& wave, const Instruction& instruction) {
    switch (instruction.pipe) {
      case Pipe::kMatrix:
        simd.matrix_free = now_ + instruction.cycles;
        simd.vector_free = now_ + timing_.slot;
        matrix_cycles_ += instruction.cycles;
        break;
      case Pipe::kVector:
        simd.vector_free = wave.busy_until = now_ + instruction.cycles;
        break;
      case Pipe::kLds:
        simd.last_issue[1] = now_;
        wave.lds.add(pass(lds_free_, instruction.bytes, timing_.lds_bytes) + timing_.lds_latency);
        // A write sends its address and each of its registers in turn.
        if (!instruction.writes_first) wave.busy_until += instruction.bytes / 64;
        break;
      case Pipe::kMemory:
        simd.last_issue[2] = now_;
        pass(memory_free_, instruction.bytes, timing_.memory_bytes);
        if (instruction.is_counted) wave.memory.add(memory_free_ + timing_.memory_latency);
        if (instruction.writes_first || instruction.goes_to_lds) loaded_bytes_ += instruction.bytes;
        if (instruction.goes_to_lds) pass(lds_free_, instruction.bytes, timing_.lds_bytes);
        break;
      case Pipe::kScalarMemory:
        wave.lds.add(now_ + timing_.scalar_memory_latency);
        [[fallthrough]];
      case Pipe::kScalar:
        simd.last_issue[0] = now_;
        break;
      case Pipe::kBranch:
        if (instruction.destination == (*wave.turn)[(wave.next + 1) % wave.turn->size()]->address)
          wave.busy_until = now_ + timing_.branch;
        break;
      case Pipe::kBarrier:
        wave.is_at_barrier = true;
        wave.barriers += 1;
        arrivals_[wave.block] += 1;
        break;
      default:
        wave.priority = instruction.priority.value_or(wave.priority);
        wave.busy_until = now_ + instruction.cycles;
    }
  }

  CuTiming timing_;
  int block_waves_;
  std::vector<int64_t> arrivals_;  // at barriers, for each block
  std::deque<Wave> waves_;
  std::array<Simd, kSimds> simds_;
  int64_t now_ = 0;
  int64_t lds_free_ = 0;
  int64_t memory_free_ = 0;
  double turns_ = 0;
  int64_t matrix_cycles_ = 0;
  int64_t loaded_bytes_ = 0;
  std::array<int64_t, kStalls> stalls_ = {};
};

}  // namespace

CuTiming timing_of(const Target& target) {
  const int cus = target.family == "rdna" ? 2 : 1;
  return {.slot = slot_of(target),
          .lds_bytes = static_cast<int>(4 * target.fact("shared_banks")) * cus,
          .memory_bytes = CuTiming().memory_bytes * cus};
}

LoopEstimate estimate_loop(const MainLoop& loop, const CuTiming& timing, int blocks,
                           int block_waves) {
  constexpr double kTurnsToSettle = 4;
  constexpr double kTurns = 12;
  Cu cu(loop, timing, blocks, block_waves);
  cu.run(kTurnsToSettle);
  LoopEstimate estimate = cu.run(kTurns);
  for (const Instruction* instruction : loop.lower)
    estimate.flops += instruction->flops * block_waves;
  return estimate;
}

double bytes_in_flight(const MainLoop& loop, CuTiming timing, int blocks, int block_waves) {
  constexpr int kHbmLatency = 2000;
  timing.memory_latency = kHbmLatency;
  return estimate_loop(loop, timing, blocks, block_waves).loaded_bytes * kHbmLatency;
}

}  // namespace pyhip_aot::tools
