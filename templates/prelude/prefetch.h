// Asks L2 for a stretch of memory in one instruction, where the target has one.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

// L2 is coherent, so this is safe while another kernel writes there.
PYHIP_DEVICE void prefetch_bytes([[maybe_unused]] const void* first, [[maybe_unused]] u32 bytes) {
#if defined(PYHIP_AOT_HAS_TMA) && !defined(PYHIP_AOT_SIM)
  const u64 address = bit_cast<u64>(first);
  const u32 before = address % chunk_bytes;  // it takes whole chunks
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address - before),
               "r"((before + bytes + chunk_bytes - 1) / chunk_bytes * chunk_bytes)
               : "memory");
#endif
}

}  // namespace pyhip_aot::device
