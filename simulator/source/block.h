// Runs the blocks of a plain HIP or CUDA kernel, one at a time, on the calling thread.
//
// Unlike a template's, such a kernel's lanes may shuffle or vote while others of their wave have
// branched elsewhere or ended. So a lane stops at each of those and at the end of each turn of a
// loop, and the lanes that stand earliest in the code go on first. The kernel is compiled without
// optimisation, which keeps its code in the order of its source; lanes that part thus meet again
// where they would on a GPU.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "simulator/banks.h"
#include "simulator/cluster_memory.h"
#include "simulator/fibers.h"
#include "simulator/module.h"
#include "simulator/source/shared_variables.h"

namespace pyhip_aot::simulator::source {

class Block {
 public:
  Block(const Architecture& architecture, const Kernel& kernel, const runtime::KernelLaunch& launch,
        Stacks& stacks, Counters& counters);

  // Throws Error with the kernel, block, lane and cause.
  void run(std::array<uint32_t, 3> block);

 private:
  friend class simulator::Fibers;

  // The address in the kernel, then in each function that it is within.
  using Place = std::vector<uintptr_t>;

  enum class Stop : uint8_t {
    kNone,
    kLoop,
    kWaveBarrier,
    kExchange,
    kMatrix,
    kBarrier,
    kEnd,
  };

  struct Lane {
    Fibers::Context context = nullptr;
    uintptr_t stack_top = 0;
    Place place;
    Place last_access;
    Stop stop = Stop::kNone;
    int line = 0;
    uint64_t mask = 0;  // of the lanes that must stop with it
    int detail = 0;     // a barrier's vote, or a matrix instruction's kind
    void* payload = nullptr;

    std::string whereabouts() const;
  };

  // While it lives, the hooks that this thread calls act on the block.
  struct Current {
    explicit Current(Block& block);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  static const sim_abi::SourceHooks& hooks();

  // On a lane's stack.
  void run_lane();
  void stop_at(Stop stop, int line, uint64_t mask = 0, int detail = 0, void* payload = nullptr);
  void access(const void* address, uint64_t bytes, sim_abi::Access kind);
  void access_shared(int64_t start, uint64_t bytes, sim_abi::Access kind);

  // On the scheduler's.
  bool run_wave(int first);
  uint64_t next_group(int first, std::span<const Lane> wave);
  void perform(int first, std::span<Lane> wave, uint64_t group);
  void exchange(std::span<const Lane> wave, uint64_t group) const;
  bool pass_barrier();

  const Architecture& architecture_;
  const Kernel& kernel_;
  const runtime::KernelLaunch& launch_;
  Stacks& stacks_;
  Counters& counters_;
  const int wave_size_;
  const bool is_lockstep_;  // whether a wave's lanes make each access together

  ClusterMemory memory_;
  SharedVariables variables_;
  AccessLog accesses_;
  Fibers fibers_;
  std::vector<Lane> lanes_;
  std::array<uint32_t, 3> block_ = {};
  int running_ = 0;
  int votes_ = 0;  // at the last barrier
};

}  // namespace pyhip_aot::simulator::source
