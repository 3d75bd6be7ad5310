#include "simulator/hopper/unit.h"

#include <algorithm>
#include <cstring>

namespace pyhip_aot::simulator::hopper {
namespace {

using sim_abi::Collective;
using sim_abi::Operation;

std::vector<BoxChunk> chunks_of_run(uint32_t offset, const void* source, uint32_t bytes) {
  if (bytes % kChunkBytes != 0) fault("a bulk copy of ", bytes, " bytes is no multiple of 16");
  std::vector<BoxChunk> chunks;
  for (uint32_t at = 0; at < bytes; at += kChunkBytes) {
    chunks.push_back(
        {offset + at, static_cast<std::byte*>(const_cast<void*>(source)) + at, kChunkBytes});
  }
  return chunks;
}

}  // namespace

Unit::Unit(ClusterMemory& memory)
    : memory_(memory), fences_(static_cast<size_t>(memory.blocks) * memory.block_threads) {
  for (int thread = 0; thread < std::ssize(fences_); thread += kWarpSize) {
    warps_.emplace_back(memory.lds_of(thread), fences_, thread,
                        thread % memory.block_threads / kWarpSize % 4);
  }
}

Unit::Address Unit::resolve(int thread, uint32_t address) const {
  const auto peer = static_cast<int>(address >> sim_abi::peer_shift);
  if (peer > memory_.blocks) fault("the cluster has no block ", peer - 1);
  return {peer == 0 ? memory_.rank_of(thread) : peer - 1, address % (1U << sim_abi::peer_shift)};
}

MBarrier& Unit::barrier_at(int thread, Address address) {
  const auto found = barriers_.find(address);
  if (found == barriers_.end() || !memory_.ordering.sees(thread, found->second.set_up())) {
    fault("the mbarrier at LDS byte ", address.offset, " of the cluster's block ", address.rank,
          " is not set up, or a barrier is missing after init()");
  }
  return found->second;
}

const MBarrier* Unit::execute(int thread, const sim_abi::Instruction& instruction) {
  const Address barrier = resolve(thread, instruction.barrier);
  const Address shared = resolve(thread, instruction.shared);
  const auto box = [&] {
    return chunks_of_box(instruction.source, instruction.rank, instruction.corner, shared.offset);
  };
  switch (instruction.operation) {
    case Operation::kInitBarrier:
      memory_.lds_of(thread).check_range(barrier.offset, 8, 8);
      barriers_.erase(barrier);
      barriers_.try_emplace(barrier, memory_.ordering, thread, barrier.offset, instruction.count);
      break;
    case Operation::kArrive:
      if (barrier.rank != memory_.rank_of(thread)) barrier_at(thread, barrier).needs_a_wait();
      barrier_at(thread, barrier).arrive(thread, instruction.count);
      break;
    case Operation::kWait:
      if (MBarrier& awaited = barrier_at(thread, barrier);
          !awaited.try_wait(thread, instruction.count))
        return &awaited;
      break;
    case Operation::kLoadBox:
      load(thread, box(), instruction);
      break;
    case Operation::kLoadRun:
      load(thread, chunks_of_run(shared.offset, instruction.source, instruction.count),
           instruction);
      break;
    case Operation::kSend:
      // An H100 takes it for an illegal instruction.
      if (memory_.blocks == 1) fault("a send to a peer in a launch without clusters");
      if (shared.rank != barrier.rank) fault("data sent to a peer counts on that peer's mbarrier");
      land(thread, chunks_of_run(shared.offset, instruction.source, kChunkBytes), barrier);
      barrier_at(thread, barrier).count_bytes(kChunkBytes);
      break;
    case Operation::kCopyChunk:
    case Operation::kCopyWord:
      copy(thread,
           {shared.offset, static_cast<std::byte*>(const_cast<void*>(instruction.source)),
            instruction.count, instruction.operation == Operation::kCopyWord ? 4 : kChunkBytes});
      break;
    case Operation::kArriveAfterCopies:
      land(thread, std::exchange(threads_[thread].copies, {}), barrier);
      barrier_at(thread, barrier).arrive(thread, 0);
      break;
    case Operation::kStoreBox:
      read_for_store(thread, threads_[thread].stores.emplace_back(box()));
      break;
    case Operation::kWaitForStores:
      finish_stores(thread, instruction.count);
      break;
    case Operation::kPublishWrites:
      fences_[thread] = memory_.ordering.tick(thread).time;
      break;
    case Operation::kWaitForPreviousKernel:
      memory_.wait_for_previous_kernel(thread);
      break;
  }
  return nullptr;
}

// It writes from now on, though only its barrier tells when it has.
void Unit::copy(int thread, const BoxChunk& chunk) {
  if (chunk.bytes > 0) memory_.touch_global(thread, chunk.global, chunk.size, chunk.size, false);
  threads_[thread].copies.push_back(chunk);
  memory_.lds_of(thread).check_range(chunk.shared_offset, chunk.size, chunk.size);
  memory_.lds_of(thread).write(thread, chunk.shared_offset, chunk.size);
}

// Into the block that has the barrier. What lies outside the tensor is zeros.
void Unit::land(int thread, const Chunks& chunks, Address barrier) {
  Lds& lds = memory_.lds[barrier.rank];
  MBarrier& landed = barrier_at(thread, barrier);
  for (const BoxChunk& chunk : chunks) {
    lds.check_range(chunk.shared_offset, chunk.size, chunk.size);
    lds.write_async(thread, landed.landing(), chunk.shared_offset, chunk.size);
    std::byte* to = lds.base() + chunk.shared_offset;
    std::fill_n(std::copy_n(chunk.global, chunk.bytes, to), chunk.size - chunk.bytes, std::byte{});
  }
  landed.needs_a_wait();
}

void Unit::load(int thread, const Chunks& chunks, const sim_abi::Instruction& instruction) {
  for (const BoxChunk& chunk : chunks) {
    if (chunk.bytes > 0)
      memory_.touch_global(thread, chunk.global, chunk.bytes, kChunkBytes, false);
  }
  const unsigned ranks = instruction.ranks != 0 ? instruction.ranks : 1U << memory_.rank_of(thread);
  if (ranks >> memory_.blocks != 0) fault("a multicast names blocks outside its cluster");
  for (int rank = 0; rank < memory_.blocks; ++rank) {
    if ((ranks >> rank & 1) == 0) continue;
    const Address barrier = {rank, instruction.barrier};
    land(thread, chunks, barrier);
    barrier_at(thread, barrier).count_bytes(std::ssize(chunks) * kChunkBytes);
  }
}

void Unit::read_for_store(int thread, const Chunks& chunks) {
  Lds& lds = memory_.lds_of(thread);
  for (const BoxChunk& chunk : chunks) {
    lds.check_range(chunk.shared_offset, kChunkBytes, kChunkBytes);
    lds.read_async(thread, fences_, chunk.shared_offset, kChunkBytes);
  }
}

void Unit::finish_stores(int thread, size_t pending) {
  for (auto& stores = threads_[thread].stores; stores.size() > pending; stores.pop_front()) {
    read_for_store(thread, stores.front());
    for (const BoxChunk& chunk : stores.front()) {
      if (chunk.bytes == 0) continue;
      // The hardware stores whole chunks, also past a row's ragged end.
      memory_.touch_global(thread, chunk.global, kChunkBytes, kChunkBytes, true);
      std::memcpy(chunk.global, memory_.lds_of(thread).base() + chunk.shared_offset, kChunkBytes);
    }
  }
}

// Each of these is for a whole warp at once, and so also orders its lanes.
void Unit::perform(int thread, Collective kind, int detail,
                   const std::array<const sim_abi::Wgmma*, kMaxWaveSize>& lanes) {
  WgmmaQueue& warp = warps_[thread / kWarpSize];
  memory_.ordering.wave_barrier(thread);
  if (kind == Collective::kWgmmaBegin) warp.begin();
  if (kind == Collective::kWgmma) warp.issue(lanes);
  if (kind == Collective::kWgmmaCommit) warp.commit();
  if (kind == Collective::kWgmmaWait) warp.wait(detail);
  memory_.ordering.wave_barrier(thread);
}

const std::byte* Unit::read_until(Stamp done, int thread, int rank, uint32_t offset) {
  Lds& lds = memory_.lds[rank];
  lds.check_range(offset, kChunkBytes, kChunkBytes);
  lds.read_async(thread, fences_, offset, kChunkBytes, done);
  return lds.base() + offset;
}

void Unit::arrive_after(int agent, int thread, int rank, uint32_t barrier) {
  MBarrier& done = barrier_at(thread, {rank, barrier});
  if (rank != memory_.rank_of(thread)) done.needs_a_wait();
  done.include(agent);
  done.arrive(thread, 0);
}

void Unit::check_ended_wave(int first_thread) const {
  if (!warps_[first_thread / kWarpSize].is_idle()) {
    fault("missing wait: the wave ends with a wgmma in flight");
  }
  const auto end = threads_.lower_bound(first_thread + kWarpSize);
  for (auto entry = threads_.lower_bound(first_thread); entry != end; ++entry) {
    if (entry->second.stores.empty() && entry->second.copies.empty()) continue;
    fault("missing wait: the wave ends with a copy from or to LDS in flight");
  }
}

void Unit::check_ended_cluster() const {
  for (const auto& [address, barrier] : barriers_) {
    if (!barrier.lacks_a_wait()) continue;
    fault("missing wait: the cluster's block ", address.rank,
          " may end while a copy or a peer's arrival is on its way to ", barrier.describe());
  }
}

}  // namespace pyhip_aot::simulator::hopper
