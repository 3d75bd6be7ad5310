// The instructions of prelude/tma/ as host code.
#pragma once

#include "prelude/sim/instructions.h"
#include "prelude/tma/types.h"

namespace pyhip_aot::device::hopper {

using sim_abi::Collective;
using sim_abi::Operation;

inline void execute(const sim_abi::Instruction& instruction) {
  machine->execute(machine, instruction);
}

inline i32 cluster_rank() { return machine->cluster_rank; }
inline i32 blocks_in_cluster() { return machine->blocks_in_cluster; }
inline i32 cluster_x() { return machine->cluster_x; }
inline i32 clusters_in_x() { return machine->clusters_in_x; }

inline u32 peer_address(const void* local, i32 rank) {
  return shared_address(local) | static_cast<u32>(rank + 1) << sim_abi::peer_shift;
}

inline void cluster_arrive() { collective(Collective::kClusterArrive, 0, 0, nullptr); }
inline void cluster_wait() { collective(Collective::kClusterWait, 0, 0, nullptr); }

inline void send_to_peer(u32 address, const Vector<f32, 4>& values, u32 barrier_address) {
  execute({Operation::kSend, barrier_address, address, &values});
}

class MBarrier {
 public:
  void init(i32 arrivals) { operate(Operation::kInitBarrier, address(), arrivals); }
  void arrive() { operate(Operation::kArrive, address(), 0); }
  void arrive_at_peer(i32 rank) { operate(Operation::kArrive, peer_address(this, rank), 0); }
  void arrive_expecting(i32 bytes) { operate(Operation::kArrive, address(), bytes); }
  void wait(u32 parity) { operate(Operation::kWait, address(), parity); }
  void wait_for_peers(u32 parity) { wait(parity); }
  u32 address() const { return shared_address(&state_); }

 private:
  static void operate(Operation operation, u32 barrier, u32 count) {
    execute({.operation = operation, .barrier = barrier, .count = count});
  }

  u64 state_;
};

inline void publish_barriers() {}

inline void wait_for_previous_kernel() { execute({Operation::kWaitForPreviousKernel}); }
inline void let_next_kernel_start() {}
inline void prefetch_line(const void* /*address*/) {}
inline void prefetch_descriptor(const TensorMap& /*map*/) {}

template <class At = Corner>
void tma_prefetch(const TensorMap& /*map*/, At /*corner*/) {}

template <class At>
void move_box(sim_abi::Instruction instruction, const At& corner) {
  instruction.rank = sizeof(corner) / sizeof(i32);
  __builtin_memcpy(instruction.corner, &corner, sizeof(corner));
  instruction.corner[0] = corner.column;
  instruction.corner[1] = corner.row;
  execute(instruction);
}

template <class At = Corner>
void tma_multicast(void* to, const TensorMap& map, At corner, MBarrier& landed, u16 ranks) {
  move_box({Operation::kLoadBox, landed.address(), shared_address(to), &map, 0, ranks}, corner);
}

template <class At = Corner>
void tma_load(void* to, const TensorMap& map, At corner, MBarrier& landed) {
  tma_multicast(to, map, corner, landed, 0);
}

template <class At = Corner>
void tma_store(const TensorMap& map, At corner, const void* from) {
  move_box({Operation::kStoreBox, 0, shared_address(from), &map}, corner);
}

template <i32 pending>
void wait_for_store_reads() {
  execute({.operation = Operation::kWaitForStores, .count = pending});
}

inline void publish_shared_writes() { execute({Operation::kPublishWrites}); }

inline void leave_undefined(void* first, i32 bytes) {
  for (i32 at = 0; at < bytes; at += chunk_bytes)
    store_shared(static_cast<u8*>(first) + at, Chunk{{~0U, ~0U, ~0U, ~0U}});
  if (bytes > 0) publish_shared_writes();
}

inline void bulk_load(void* to, const void* from, i32 bytes, MBarrier& landed) {
  execute(
      {Operation::kLoadRun, landed.address(), shared_address(to), from, static_cast<u32>(bytes)});
}

inline void copy_chunk(void* to, const void* from, bool wanted = true) {
  execute({Operation::kCopyChunk, 0, shared_address(to), from, wanted ? 16U : 0U});
}

inline void copy_word(void* to, const void* from) {
  execute({Operation::kCopyWord, 0, shared_address(to), from, 4});
}

inline void finish_copies() {}

inline void arrive_after_copies(MBarrier& landed) {
  execute({Operation::kArriveAfterCopies, landed.address()});
}

// A GPU hangs unless the whole warp comes to these, which the shuffles check.
inline i32 uniform_wave_id(i32 line = __builtin_LINE()) {
  return static_cast<i32>(shuffle(wave_id(), 0, line));
}
inline bool elect_one(i32 line = __builtin_LINE()) {
  return shuffle(thread_id(), 0, line) == static_cast<u32>(thread_id());
}

inline void sync_warp(i32 line = __builtin_LINE()) { wave_barrier(line); }

inline void meet_at(i32 number, i32 threads, i32 line = __builtin_LINE()) {
  sim_abi::NamedBarrier named{number, threads, true};
  collective(Collective::kNamedBarrier, number, line, &named);
}

inline void arrive_at(i32 number, i32 threads, i32 line = __builtin_LINE()) {
  sim_abi::NamedBarrier named{number, threads, false};
  collective(Collective::kNamedBarrier, number, line, &named);
}

inline sim_abi::Share shared_with_warp(const Chunk& own) {
  sim_abi::Share share;  // NOLINT(*-member-init): the simulator fills it
  share.own = bit_cast<sim_abi::ShareCell>(own);
  collective(Collective::kShare, 0, 0, &share);
  return share;
}

inline void store_matrices(void* row, const Chunk& matrices) {
  const sim_abi::Share lanes = shared_with_warp(matrices);
  Chunk values{};
  for (i32 i = 0; i < 4; ++i) values[i] = lanes.all[lane_id() % 8 * 4 + i].words[lane_id() / 8];
  store_shared(row, values);
}

inline Chunk load_matrices(const void* row) {
  const sim_abi::Share rows = shared_with_warp(load_shared<Chunk>(row));
  Chunk matrices{};
  for (i32 i = 0; i < 4; ++i) matrices[i] = rows.all[8 * i + lane_id() / 4].words[lane_id() % 4];
  return matrices;
}

inline u32 transpose_matrix(u32 matrix) {
  const sim_abi::Share lanes = shared_with_warp({matrix});
  const auto value = [&](i32 row, i32 column) {
    return lanes.all[4 * row + column / 2].words[0] >> column % 2 * 16 & 0xFFFF;
  };
  return value(lane_id() % 4 * 2, lane_id() / 4) | value(lane_id() % 4 * 2 + 1, lane_id() / 4)
                                                       << 16;
}

inline Chunk load_transposed_matrices(const void* row) {
  Chunk matrices = load_matrices(row);
  for (u32& matrix : matrices.items) matrix = transpose_matrix(matrix);
  return matrices;
}

template <i32 registers>
void raise_registers() {}
template <i32 registers>
void lower_registers() {}

}  // namespace pyhip_aot::device::hopper
