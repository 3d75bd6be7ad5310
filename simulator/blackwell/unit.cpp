#include "simulator/blackwell/unit.h"

#include <cstring>

namespace pyhip_aot::simulator::blackwell {

using hopper::kWarpSize;
using sim_abi::TensorInstruction;
using sim_abi::TensorOperation;

Unit::Unit(ClusterMemory& memory, hopper::Unit& hopper)
    : memory_(memory),
      hopper_(hopper),
      blocks_(memory.blocks),
      warps_(memory.blocks * memory.block_threads / kWarpSize) {}

int Unit::agent_for(int thread, Role role) {
  for (const auto& [number, agent] : agents_) {
    if (agent.owner == thread && agent.role == role) return number;
  }
  return agents_.try_emplace(memory_.ordering.add_agent(), thread, role).first->first;
}

// The tensor core takes a thread's instructions in order. Loads and stores have no order.
Access Unit::access_by(int thread, Role role) {
  const Stamp done = memory_.ordering.now(agent_for(thread, role));
  return {done, [=, this, &warp = warp_of(thread)](Stamp act) {
            const Ordering& ordering = memory_.ordering;
            if (role == Role::kProducts && act.thread == done.thread) return;
            if (ordering.holds(warp.fenced, act) || ordering.holds(warp.finished, act)) return;
            report_unseen(thread, act);
          }};
}

void Unit::report_unseen(int thread, Stamp act) const {
  const auto [owner, role] = agents_.at(act.thread);
  if (memory_.ordering.sees(thread, act))
    fault("missing fence: tensor memory is touched after a wait, with no fence_after_wait()");
  if (role == Role::kProducts) {
    fault("missing wait: tensor memory is touched with no wait for the commit of thread ", owner,
          "'s product");
  }
  const char* access = role == Role::kLoads ? "load" : "store";
  if (!memory_.ordering.holds(warps_[owner / kWarpSize].finished, act))
    fault("missing wait: thread ", owner, "'s ", access, " of tensor memory is still in flight");
  fault("missing fence: thread ", owner, "'s ", access,
        " of tensor memory is not followed by fence_before_signal() and a barrier");
}

std::vector<int> Unit::ranks_of_group(int thread, int group) {
  if (std::exchange(group_, group) == 3 - group)
    fault("a kernel's tcgen05 instructions are all for one block, or all for a pair");
  if (memory_.blocks % group != 0) fault("a pair of blocks needs a cluster of them");
  const int rank = memory_.rank_of(thread);
  return group == 1 ? std::vector{rank} : std::vector{rank & ~1, rank | 1};
}

std::vector<Member> Unit::members(int thread, int group, const Access& access) {
  std::vector<Member> found;
  for (const int rank : ranks_of_group(thread, group)) {
    found.push_back({&blocks_[rank], [=, this, done = access.done](uint32_t offset) {
                       return hopper_.read_until(done, thread, rank, offset);
                     }});
  }
  return found;
}

void Unit::execute(int thread, const TensorInstruction& instruction) {
  const TensorOperation operation = instruction.operation;
  if (operation == TensorOperation::kFenceBefore) {
    memory_.ordering.acquire(thread, warp_of(thread).finished);
  } else if (operation == TensorOperation::kFenceAfter) {
    warp_of(thread).fenced = memory_.ordering.seen_by(thread);
  } else if (operation == TensorOperation::kCommit) {
    for (const int rank : ranks_of_group(thread, instruction.group))
      hopper_.arrive_after(agent_for(thread, Role::kProducts), thread, rank, instruction.shared);
  } else {
    const Access access = access_by(thread, Role::kProducts);
    const std::vector<Member> group = members(thread, instruction.group, access);
    if (operation == TensorOperation::kMultiply) return multiply(instruction, group, access);
    for (const Member& block : group) copy_to_each_quarter(instruction, block, access);
  }
}

void Unit::perform(int thread, std::span<const TensorInstruction* const> lanes) {
  if (std::ssize(lanes) != kWarpSize) fault("tensor memory needs a whole warp");
  const TensorInstruction& first = *lanes[0];
  for (const TensorInstruction* own : lanes) {
    if (own->address != first.address || own->columns != first.columns)
      fault("divergent warp: its lanes name different parts of tensor memory");
  }
  switch (first.operation) {
    case TensorOperation::kAllocate:
      return allocate(thread, first);
    case TensorOperation::kDeallocate:
      return deallocate(thread, first);
    case TensorOperation::kWaitForLoads:
      return memory_.ordering.release(agent_for(thread, Role::kLoads), warp_of(thread).finished);
    case TensorOperation::kWaitForStores:
      return memory_.ordering.release(agent_for(thread, Role::kStores), warp_of(thread).finished);
    default:
      return move(thread, lanes);
  }
}

void Unit::allocate(int thread, const TensorInstruction& instruction) {
  ranks_of_group(thread, instruction.group);
  const uint32_t address = blocks_[memory_.rank_of(thread)].allocate(instruction.columns);
  Lds& lds = memory_.lds_of(thread);
  lds.check_range(instruction.shared, sizeof(address), sizeof(address));
  lds.write(thread, instruction.shared, sizeof(address));
  std::memcpy(lds.base() + instruction.shared, &address, sizeof(address));
}

// A pair frees its memory together, so both blocks must be done with theirs.
void Unit::deallocate(int thread, const TensorInstruction& instruction) {
  const Region region = Region::at(instruction.address, kLanes, instruction.columns);
  blocks_[memory_.rank_of(thread)].deallocate(region);
  for (const int rank : ranks_of_group(thread, instruction.group))
    blocks_[rank].require_idle(region, access_by(thread, Role::kStores));
}

// Lane l has the rows l / 4 and 8 further down. Of each repeat of the shape it has one column in
// 16x128b, and two neighbours in 16x256b.
void Unit::move(int thread, std::span<const TensorInstruction* const> lanes) {
  const TensorInstruction& first = *lanes[0];
  const Region region = Region::at(first.address, kBandLanes, first.columns);
  const int warp = thread % memory_.block_threads / kWarpSize;
  if (region.lane / 32 != warp % 4)
    fault("warp ", warp, " cannot reach lane ", region.lane, " of tensor memory");
  TensorMemory& block = blocks_[memory_.rank_of(thread)];
  const bool loads = first.operation == TensorOperation::kLoad16x256;
  loads ? block.read(region, access_by(thread, Role::kLoads))
        : block.write(region, access_by(thread, Role::kStores));

  const int run = first.operation == TensorOperation::kStore16x128 ? 1 : 2;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    auto* registers = static_cast<std::byte*>(lanes[lane]->registers);
    for (int i = 0; i < first.columns / 2; ++i, registers += sizeof(uint32_t)) {
      void* word = block.words(region.lane + lane / 4 + 8 * (i / run % 2),
                               region.column + run * (4 * (i / run / 2) + lane % 4) + i % run);
      std::memcpy(loads ? registers : word, loads ? word : registers, sizeof(uint32_t));
    }
  }
}

void Unit::check_ended_cluster() const {
  for (int rank = 0; rank < memory_.blocks; ++rank) {
    if (const int columns = blocks_[rank].allocated_columns(); columns != 0)
      fault("leaked allocation: the cluster's block ", rank, " ends with ", columns, " columns");
  }
}

}  // namespace pyhip_aot::simulator::blackwell
