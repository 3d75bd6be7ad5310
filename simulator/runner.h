// Runs the clusters of one launch, one at a time, on the calling thread.
//
// Each lane is a fiber. A wave's lanes run in turn until all have reached the same collective
// operation, which is then done for them; the waves run in turn, each until it has to wait.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulator/architecture.h"
#include "simulator/banks.h"
#include "simulator/blackwell/unit.h"
#include "simulator/cluster_memory.h"
#include "simulator/fibers.h"
#include "simulator/hopper/unit.h"
#include "simulator/module.h"
#include "templates/prelude/sim/abi.h"

namespace pyhip_aot::simulator {

class Runner : private sim_abi::Machine {
 public:
  Runner(const Architecture& architecture, const Kernel& kernel,
         const runtime::KernelLaunch& launch, Stacks& stacks, Counters& counters);

  // Takes the cluster's first block. Throws Error with the kernel, block, lane and cause.
  void run(std::array<uint32_t, 3> first_block);

 private:
  friend class Fibers;

  struct Lane {
    enum class State : uint8_t { kReady, kWaiting, kAtCollective, kEnded };

    Fibers::Context context = nullptr;
    State state = State::kReady;
    sim_abi::Collective kind = sim_abi::Collective::kBarrier;
    int detail = 0;
    int line = 0;
    void* payload = nullptr;
    const hopper::MBarrier* awaited = nullptr;  // while kWaiting, for the end of phase `detail`

    bool can_run() const;
    bool agrees_with(const Lane& other) const;
    std::string whereabouts() const;
  };

  // A barrier among waves.
  struct Gate {
    int arrivals = 0;
    int openings = 0;
    Ordering::Clock gathered;
    Ordering::Clock released;
  };

  struct PendingCopy {
    uint32_t offset;
    uint32_t lane_bytes;
    std::array<std::array<std::byte, 16>, kMaxWaveSize> data;
  };

  struct Wave {
    int first_thread = 0;
    std::span<Lane> lanes;
    const Gate* gate = nullptr;           // that it waits at
    int opening = 0;                      // which of the gate's it waits for
    int cluster_opening = 0;              // the one that its last cluster_arrive() counts for
    std::deque<PendingCopy> copies = {};  // oldest first
    bool ended = false;
  };

  static constexpr int kBlockGates = 16;  // the first is barrier()'s

  void run_lane();
  bool turn_to_ready_lane(int first);
  void yield();
  template <class Check>
  static void guarded(Machine* machine, const Check& check);
  void turn_to(int cluster_thread);

  void run_waves();
  bool run_wave(Wave& wave);
  bool run_lanes(Wave& wave);
  void perform(Wave& wave);
  [[noreturn]] void report_stall();

  Gate& gate_of(const Wave& wave, int number);
  int arrive(const Wave& wave, Gate& gate, int waves);
  void named_barrier(Wave& wave);
  hopper::Unit& hopper_unit();
  blackwell::Unit& blackwell_unit();

  void touch_window(const void* base, uint32_t offset, uint32_t bytes);
  void touch_shared(const void* address, uint32_t bytes, bool write);

  void shuffle(const Wave& wave);
  void multiply(const Wave& wave);
  void start_copy(Wave& wave);
  void land_copies(Wave& wave, size_t in_flight);

  const Architecture& architecture_;
  const Kernel& kernel_;
  const runtime::KernelLaunch& launch_;
  Stacks& stacks_;
  Counters& counters_;
  const int wave_size_;

  ClusterMemory memory_;
  std::optional<hopper::Unit> hopper_;
  std::optional<blackwell::Unit> blackwell_;
  AccessLog accesses_;
  std::vector<Lane> lanes_;
  std::vector<Wave> waves_;
  std::vector<Gate> gates_;  // kBlockGates for each block, then the cluster's
  std::array<uint32_t, 3> first_block_ = {};
  int running_ = 0;  // a thread of the cluster
  int wave_end_ = 0;
  Fibers fibers_;
};

}  // namespace pyhip_aot::simulator
