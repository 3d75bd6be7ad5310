// The tensor memory accelerator: one thread moves a box between global and shared memory. Loads
// give zeros outside the tensor, and stores drop what falls outside it.
#pragma once

#include "prelude/hopper/mbarrier.h"
#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// The first element of a box. Columns are contiguous in memory.
struct Corner {
  i32 row;
  i32 column;
};

PYHIP_DEVICE void tma_load(void* to, const TensorMap& map, Corner corner, MBarrier& landed) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(to)),
      "l"(&map), "r"(corner.column), "r"(corner.row), "r"(landed.address())
      : "memory");
}

// Each block whose bit is set in `ranks` gets the box at its own `to`, counted on its own `landed`.
PYHIP_DEVICE void tma_multicast(void* to, const TensorMap& map, Corner corner, MBarrier& landed,
                                u16 ranks) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(to)),
      "l"(&map), "r"(corner.column), "r"(corner.row), "r"(landed.address()), "h"(ranks)
      : "memory");
}

// Asks L2 for a box. L2 is coherent, so this is safe even while another kernel writes the box.
PYHIP_DEVICE void tma_prefetch(const TensorMap& map, Corner corner) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global.tile [%0, {%1, %2}];" ::"l"(&map),
               "r"(corner.column), "r"(corner.row)
               : "memory");
}

PYHIP_DEVICE void prefetch_descriptor(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

PYHIP_DEVICE void tma_store(const TensorMap& map, Corner corner, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [%0, {%1, %2}], [%3];"
      " cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(corner.column), "r"(corner.row), "r"(shared_address(from))
      : "memory");
}

// Waits until all but the last `pending` stores of this thread have read their shared memory.
template <i32 pending>
PYHIP_DEVICE void wait_for_store_reads() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(pending) : "memory");
}

// Makes this thread's writes to shared memory visible to TMA and wgmma.
PYHIP_DEVICE void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace pyhip_aot::device::hopper
