// Hopper's asynchronous instructions, for one cluster.
//
// A copy to shared memory is made at once, but counts as the act of its mbarrier, so a thread that
// has not waited for that phase may not touch it. A store is made at the wait that covers it.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "simulator/architecture.h"
#include "simulator/cluster_memory.h"
#include "simulator/hopper/mbarrier.h"
#include "simulator/hopper/tensor_map.h"
#include "simulator/hopper/wgmma.h"

namespace pyhip_aot::simulator::hopper {

// Its functions throw Fault.
class Unit {
 public:
  explicit Unit(ClusterMemory& memory);
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  // Null when it is done, or the barrier whose phase must end before the thread tries again.
  const MBarrier* execute(int thread, const sim_abi::Instruction& instruction);

  // A wgmma operation of the warp that starts at `thread`.
  void perform(int thread, sim_abi::Collective kind, int detail,
               const std::array<const sim_abi::Wgmma*, kMaxWaveSize>& lanes);

  // For tcgen05, whose `agent` acts for `thread` in the block of that rank: a read of 16 bytes that
  // lasts until `done`, and an arrival once the agent has done its work so far.
  const std::byte* read_until(Stamp done, int thread, int rank, uint32_t offset);
  void arrive_after(int agent, int thread, int rank, uint32_t barrier);

  void check_ended_wave(int first_thread) const;
  void check_ended_cluster() const;

 private:
  using Chunks = std::vector<BoxChunk>;

  // A place in the shared memory of the cluster.
  struct Address {
    int rank;
    uint32_t offset;

    auto operator<=>(const Address&) const = default;
  };

  struct Thread {
    std::deque<Chunks> stores;  // oldest first
    Chunks copies;              // that no barrier counts yet
  };

  Address resolve(int thread, uint32_t address) const;
  MBarrier& barrier_at(int thread, Address address);
  void copy(int thread, const BoxChunk& chunk);
  void land(int thread, const Chunks& chunks, Address barrier);
  void load(int thread, const Chunks& chunks, const sim_abi::Instruction& instruction);
  void read_for_store(int thread, const Chunks& chunks);
  void finish_stores(int thread, size_t pending);

  ClusterMemory& memory_;
  std::map<Address, MBarrier> barriers_;
  std::vector<uint32_t> fences_;  // when each thread last published its writes
  std::map<int, Thread> threads_;
  std::vector<WgmmaQueue> warps_;
};

}  // namespace pyhip_aot::simulator::hopper
