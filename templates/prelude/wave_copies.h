// Copies straight to shared memory, in batches, on gfx950 and NVIDIA.
//
//   copy_if<Chunk>(...), load_uniform(address)    as prelude/amd/memory.h describes them
//   end_batch()                                   follows each batch of copies
//   barrier_after_batches<batches, copies>()      waits for all but the last `batches`, which hold
//                                                 `copies` in all, and then for the block
#pragma once

#include "prelude/prelude.h"

#if defined(PYHIP_AOT_HAS_ASYNC_COPY) || defined(PYHIP_AOT_NVIDIA)
#define PYHIP_AOT_HAS_WAVE_COPIES
#endif

#if defined(PYHIP_AOT_HAS_ASYNC_COPY) || (defined(PYHIP_AOT_NVIDIA) && defined(PYHIP_AOT_SIM))

namespace pyhip_aot::device {

// The waits count on each batch staying together.
PYHIP_DEVICE void end_batch() { keep_order(); }

template <i32 batches, i32 copies>
PYHIP_DEVICE void barrier_after_batches() {
  barrier_after_copies<copies>();
}

}  // namespace pyhip_aot::device

#elif defined(PYHIP_AOT_NVIDIA)
#include "prelude/tma/copy.h"

namespace pyhip_aot::device {

template <class T>
PYHIP_DEVICE void copy_if(bool wanted, const void* base, u32 offset, T* destination) {
  static_assert(sizeof(T) == chunk_bytes);
  hopper::copy_chunk(destination + lane_id(), static_cast<const u8*>(base) + offset, wanted);
}

PYHIP_DEVICE i32 load_uniform(const i32* address) { return load_global<i32>(address); }

PYHIP_DEVICE void end_batch() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <i32 batches, i32 copies>
PYHIP_DEVICE void barrier_after_batches() {
  asm volatile("cp.async.wait_group %0;" ::"n"(batches) : "memory");
  barrier();
}

}  // namespace pyhip_aot::device
#endif
