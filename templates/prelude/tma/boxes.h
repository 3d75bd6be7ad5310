// The tensor memory accelerator: one thread moves a box between global and shared memory. Loads
// give zeros outside the tensor, and stores drop what falls outside it.
#pragma once

#include "prelude/tma/mbarrier.h"
#include "prelude/tma/types.h"

namespace pyhip_aot::device::hopper {

// These take a Corner or a DeepCorner. Inline assembly must name every coordinate, hence the macro.
#define PYHIP_TMA_OF(rank, coordinates, before, after, ...)                                     \
  if constexpr (sizeof(at) == (rank) * sizeof(i32)) {                                           \
    asm volatile(before(#rank) "[%0, {" coordinates "}]" after ";" ::"l"(&map), "r"(at.column), \
                 "r"(at.row), "r"(outer<0>(at)), "r"(outer<1>(at)),                             \
                 "r"(outer<2>(at))__VA_OPT__(, ) __VA_ARGS__                                    \
                 : "memory");                                                                   \
  }
#define PYHIP_TMA(...)                           \
  PYHIP_TMA_OF(2, "%1, %2", __VA_ARGS__)         \
  PYHIP_TMA_OF(3, "%1, %2, %3", __VA_ARGS__)     \
  PYHIP_TMA_OF(4, "%1, %2, %3, %4", __VA_ARGS__) \
  PYHIP_TMA_OF(5, "%1, %2, %3, %4, %5", __VA_ARGS__)

template <i32 axis, class At>
PYHIP_DEVICE i32 outer([[maybe_unused]] const At& at) {
  if constexpr (sizeof(at) > (2 + axis) * sizeof(i32)) {
    return at.outer[axis];
  } else {
    return 0;
  }
}

#define PYHIP_LOAD(rank, more)                                                                   \
  "cp.async.bulk.tensor." rank "d.shared::cluster.global.tile.mbarrier::complete_tx::bytes" more \
  " [%6], "
#define PYHIP_LOAD_ONCE(rank) PYHIP_LOAD(rank, "")
#define PYHIP_MULTICAST(rank) PYHIP_LOAD(rank, ".multicast::cluster")
#define PYHIP_PREFETCH(rank) "cp.async.bulk.prefetch.tensor." rank "d.L2.global.tile "
#define PYHIP_STORE(rank) "cp.async.bulk.tensor." rank "d.global.shared::cta.tile.bulk_group "

template <class At = Corner>
PYHIP_DEVICE void tma_load(void* to, const TensorMap& map, At at, MBarrier& landed) {
  PYHIP_TMA(PYHIP_LOAD_ONCE, ", [%7]", "r"(shared_address(to)), "r"(landed.address()))
}

// Each block whose bit is set in `ranks` gets the box at its own `to`, counted on its own `landed`.
template <class At = Corner>
PYHIP_DEVICE void tma_multicast(void* to, const TensorMap& map, At at, MBarrier& landed,
                                u16 ranks) {
  PYHIP_TMA(PYHIP_MULTICAST, ", [%7], %8", "r"(shared_address(to)), "r"(landed.address()),
            "h"(ranks))
}

// Asks L2 for a box. L2 is coherent, so this is safe even while another kernel writes the box.
template <class At = Corner>
PYHIP_DEVICE void tma_prefetch(const TensorMap& map, At at){PYHIP_TMA(PYHIP_PREFETCH, "")}

PYHIP_DEVICE void prefetch_descriptor(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

template <class At = Corner>
PYHIP_DEVICE void tma_store(const TensorMap& map, At at, const void* from) {
  PYHIP_TMA(PYHIP_STORE, ", [%6]; cp.async.bulk.commit_group", "r"(shared_address(from)))
}

// Waits until all but the last `pending` stores of this thread have read their shared memory.
template <i32 pending>
PYHIP_DEVICE void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

// Says that these bytes of shared memory will be read unwritten, for results that nobody uses. The
// simulator makes them NaN.
PYHIP_DEVICE void leave_undefined(void* /*first*/, i32 /*bytes*/) {}

// Makes this thread's writes to shared memory visible to TMA and wgmma.
PYHIP_DEVICE void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace pyhip_aot::device::hopper
