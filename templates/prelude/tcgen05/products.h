// The tensor core, which one thread drives, and which takes that thread's instructions in order.
// With a `group` of 2 an instruction acts in both blocks of a pair: each has 128 rows of the left
// operand and of the sums, and half of the right operand's rows.
#pragma once

#include "prelude/tcgen05/types.h"
#include "prelude/tma/mbarrier.h"

namespace pyhip_aot::device::blackwell {

// sm_100a's spelling is the only one before CUDA 12.9, and sm_100f has only the other.
#if defined(__CUDA_ARCH_FEAT_SM100_ALL)
#define PYHIP_SCALES(count, block) ".block_scale.scale_vec::" #count "X"
#else
#define PYHIP_SCALES(count, block) ".block_scale.block" #block
#endif

#define PYHIP_MULTIPLY(of_kind, suffix, more)                                                    \
  if constexpr (kind == Kind::of_kind) {                                                         \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %4, 0; tcgen05.mma.cta_group::%5.kind::" suffix \
                 " [%0], %1, %2, %3, " more "p; }" ::"r"(sums.bits),                             \
                 "l"(left), "l"(right), "r"(describe<kind>(product)), "r"(u32{add}), "n"(group), \
                 "r"(scales.left.bits), "r"(scales.right.bits)                                   \
                 : "memory");                                                                    \
  }

// `left` and `right` are descriptors of shared memory.
template <Kind kind, i32 group>
PYHIP_DEVICE void multiply(TensorAddress sums, u64 left, u64 right, const Product& product,
                           bool add, ScaleAddresses scales = {}) {
  PYHIP_MULTIPLY(halves, "f16", "");
  PYHIP_MULTIPLY(fp8, "f8f6f4", "");
  PYHIP_MULTIPLY(mxfp8, "mxf8f6f4" PYHIP_SCALES(1, 32), "[%6], [%7], ");
  PYHIP_MULTIPLY(mxfp4, "mxf4" PYHIP_SCALES(2, 32), "[%6], [%7], ");
  PYHIP_MULTIPLY(nvfp4, "mxf4nvf4" PYHIP_SCALES(4, 16), "[%6], [%7], ");
}
#undef PYHIP_MULTIPLY
#undef PYHIP_SCALES

// With a left operand of 16-bit values in tensor memory.
PYHIP_DEVICE void multiply_stored(TensorAddress sums, TensorAddress left, u64 right,
                                  const Product& product, bool add) {
  asm volatile(
      "{ .reg .pred p; setp.ne.b32 p, %4, 0;"
      " tcgen05.mma.cta_group::1.kind::f16 [%0], [%1], %2, %3, p; }" ::"r"(sums.bits),
      "r"(left.bits), "l"(right), "r"(describe<Kind::halves>(product)), "r"(u32{add})
      : "memory");
}

// Each quarter of the lanes gets all of them.
template <i32 group>
PYHIP_DEVICE void copy_scales(TensorAddress to, const ScaleAtom& from) {
  asm volatile("tcgen05.cp.cta_group::%2.32x128b.warpx4 [%0], %1;" ::"r"(to.bits),
               "l"(from.descriptor()), "n"(group)
               : "memory");
}

// One arrival, in each block of the group, once this thread's instructions so far are done.
template <i32 group>
PYHIP_DEVICE void commit(hopper::MBarrier& done) {
  if constexpr (group == 1) {
    asm volatile(
        "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(
            done.address())
        : "memory");
  } else {
    asm volatile(
        "tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64"
        " [%0], %1;" ::"r"(done.address()),
        "h"(u16{0b11})
        : "memory");
  }
}

}  // namespace pyhip_aot::device::blackwell
