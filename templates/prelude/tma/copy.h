// Copies to shared memory that need no tensor map, for rows that lie anywhere. Addresses and sizes
// are multiples of 16 bytes, but for a word.
#pragma once

#include "prelude/tma/mbarrier.h"

namespace pyhip_aot::device::hopper {

// One run of bytes, with no swizzle, counted on `landed`.
PYHIP_DEVICE void bulk_load(void* to, const void* from, i32 bytes, MBarrier& landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(landed.address())
      : "memory");
}

// 16 bytes, or unless `wanted` zeros.
PYHIP_DEVICE void copy_chunk(void* to, const void* from, bool wanted = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(wanted ? 16 : 0)
               : "memory");
}

PYHIP_DEVICE void copy_word(void* to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

// A thread's last act: it must outlive its chunks and words.
PYHIP_DEVICE void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// One of the barrier's arrivals, made once this thread's chunks and words so far have landed.
PYHIP_DEVICE void arrive_after_copies(MBarrier& landed) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(landed.address())
               : "memory");
}

}  // namespace pyhip_aot::device::hopper
