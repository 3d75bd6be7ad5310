// Tensor memory, for a whole warp. Warp w of a block reaches only the 32 lanes from 32 * (w % 4).
#pragma once

#include "prelude/tcgen05/types.h"

namespace pyhip_aot::device::blackwell {

// A block does this once, and waits until the columns are free: a power of two, from 32. With a
// `group` of 2, a warp of each block of the pair calls it.
template <i32 group>
PYHIP_DEVICE void allocate(TensorAddress& in_shared, i32 columns) {
  asm volatile("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;" ::"r"(
                   shared_address(&in_shared)),
               "r"(columns), "n"(group)
               : "memory");
  asm volatile("tcgen05.relinquish_alloc_permit.cta_group::%0.sync.aligned;" ::"n"(group));
}

template <i32 group>
PYHIP_DEVICE void deallocate(TensorAddress first, i32 columns) {
  asm volatile("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;" ::"r"(first.bits),
               "r"(columns), "n"(group)
               : "memory");
}

#define PYHIP_EIGHT(constraint, values)                                          \
  constraint((values)[0]), constraint((values)[1]), constraint((values)[2]),     \
      constraint((values)[3]), constraint((values)[4]), constraint((values)[5]), \
      constraint((values)[6]), constraint((values)[7])

// 16 lanes by 16 columns, as the eight sums of an Accumulator<16>.
PYHIP_DEVICE void load_square(f32* sums, TensorAddress from) {
  asm volatile("tcgen05.ld.sync.aligned.16x256b.x2.b32 {%0, %1, %2, %3, %4, %5, %6, %7}, [%8];"
               : PYHIP_EIGHT("=f", sums)
               : "r"(from.bits)
               : "memory");
}

PYHIP_DEVICE void store_square(TensorAddress to, const f32* sums) {
  asm volatile("tcgen05.st.sync.aligned.16x256b.x2.b32 [%8], {%0, %1, %2, %3, %4, %5, %6, %7};" ::
                   PYHIP_EIGHT("f", sums),
               "r"(to.bits)
               : "memory");
}

// 16 lanes by 8 columns: a left operand's slice of 16-bit values.
PYHIP_DEVICE void store_operand(TensorAddress to, const hopper::RegisterOperand& pairs) {
  asm volatile("tcgen05.st.sync.aligned.16x128b.x2.b32 [%0], {%1, %2, %3, %4};" ::"r"(to.bits),
               "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
               : "memory");
}

#undef PYHIP_EIGHT

PYHIP_DEVICE void wait_for_tensor_loads() {
  asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory");
}
PYHIP_DEVICE void wait_for_tensor_stores() {
  asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory");
}

// A barrier orders accesses to tensor memory only between these two. Any thread may call them.
PYHIP_DEVICE void fence_before_signal() {
  asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory");
}
PYHIP_DEVICE void fence_after_wait() {
  asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory");
}

}  // namespace pyhip_aot::device::blackwell
