// tcgen05 for one cluster, and the order of its instructions.
//
// Each is computed at once, but counts as the act of an agent that others see only as the PTX ISA
// says: a thread's products and copies after a commit; a warp's loads or stores after its wait and
// then a fence. An instruction sees only what its warp had seen at its last fence after a wait.
#pragma once

#include <map>
#include <span>

#include "simulator/blackwell/tensor_core.h"
#include "simulator/hopper/unit.h"

namespace pyhip_aot::simulator::blackwell {

// Its functions throw Fault.
class Unit {
 public:
  Unit(ClusterMemory& memory, hopper::Unit& hopper);

  void execute(int thread, const sim_abi::TensorInstruction& instruction);

  // For the warp that starts at `thread`.
  void perform(int thread, std::span<const sim_abi::TensorInstruction* const> lanes);

  void check_ended_cluster() const;

 private:
  enum class Role : uint8_t { kProducts, kLoads, kStores };

  struct Warp {
    Ordering::Clock fenced;    // what its instructions see of others'
    Ordering::Clock finished;  // its own loads and stores that it has waited for
  };

  struct Agent {
    int owner;
    Role role;
  };

  Warp& warp_of(int thread) { return warps_[thread / hopper::kWarpSize]; }
  int agent_for(int thread, Role role);
  Access access_by(int thread, Role role);
  [[noreturn]] void report_unseen(int thread, Stamp act) const;

  std::vector<int> ranks_of_group(int thread, int group);
  std::vector<Member> members(int thread, int group, const Access& access);
  void allocate(int thread, const sim_abi::TensorInstruction& instruction);
  void deallocate(int thread, const sim_abi::TensorInstruction& instruction);
  void move(int thread, std::span<const sim_abi::TensorInstruction* const> lanes);

  ClusterMemory& memory_;
  hopper::Unit& hopper_;
  std::vector<TensorMemory> blocks_;
  std::vector<Warp> warps_;
  std::map<int, Agent> agents_;  // by their threads in the ordering
  int group_ = 0;                // of the kernel, once an instruction has named it
};

}  // namespace pyhip_aot::simulator::blackwell
