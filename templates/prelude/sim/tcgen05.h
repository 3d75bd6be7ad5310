// The instructions of prelude/tcgen05/ as host code.
#pragma once

#include "prelude/sim/tma.h"
#include "prelude/tcgen05/types.h"

namespace pyhip_aot::device::blackwell {

using sim_abi::TensorOperation;

inline void execute_alone(const sim_abi::TensorInstruction& instruction) {
  machine->execute_tensor(machine, instruction);
}

inline void execute_as_warp(sim_abi::TensorInstruction instruction) {
  collective(sim_abi::Collective::kTensor, static_cast<i32>(instruction.operation), 0,
             &instruction);
}

template <i32 group>
void allocate(TensorAddress& in_shared, i32 columns) {
  execute_as_warp({.operation = TensorOperation::kAllocate,
                   .group = group,
                   .shared = shared_address(&in_shared),
                   .columns = columns});
}

template <i32 group>
void deallocate(TensorAddress first, i32 columns) {
  execute_as_warp({.operation = TensorOperation::kDeallocate,
                   .group = group,
                   .address = first.bits,
                   .columns = columns});
}

inline void move(TensorOperation operation, TensorAddress at, i32 columns, const void* registers) {
  execute_as_warp({.operation = operation,
                   .address = at.bits,
                   .columns = columns,
                   .registers = const_cast<void*>(registers)});
}

inline void load_square(f32* sums, TensorAddress from) {
  move(TensorOperation::kLoad16x256, from, 16, sums);
}
inline void store_square(TensorAddress to, const f32* sums) {
  move(TensorOperation::kStore16x256, to, 16, sums);
}
inline void store_operand(TensorAddress to, const hopper::RegisterOperand& pairs) {
  move(TensorOperation::kStore16x128, to, 8, &pairs);
}

inline void wait_for_tensor_loads() { execute_as_warp({TensorOperation::kWaitForLoads}); }
inline void wait_for_tensor_stores() { execute_as_warp({TensorOperation::kWaitForStores}); }
inline void fence_before_signal() { execute_alone({TensorOperation::kFenceBefore}); }
inline void fence_after_wait() { execute_alone({TensorOperation::kFenceAfter}); }

template <Kind kind, i32 group>
void multiply(TensorAddress sums, u64 left, u64 right, const Product& product, bool add,
              ScaleAddresses scales = {}) {
  using enum sim_abi::TensorKind;
  constexpr sim_abi::TensorKind spelt[] = {kF16, kF8f6f4, kMxf8f6f4, kMxf4, kMxf4nvf4};
  execute_alone({.operation = TensorOperation::kMultiply,
                 .group = group,
                 .address = sums.bits,
                 .product = {spelt[static_cast<i32>(kind)], describe<kind>(product), left, right,
                             false, add, scales.left.bits, scales.right.bits}});
}

inline void multiply_stored(TensorAddress sums, TensorAddress left, u64 right,
                            const Product& product, bool add) {
  execute_alone({.operation = TensorOperation::kMultiply,
                 .group = 1,
                 .address = sums.bits,
                 .product = {sim_abi::TensorKind::kF16, describe<Kind::halves>(product), left.bits,
                             right, true, add}});
}

template <i32 group>
void copy_scales(TensorAddress to, const ScaleAtom& from) {
  execute_alone({.operation = TensorOperation::kCopy32x128,
                 .group = group,
                 .address = to.bits,
                 .source = from.descriptor()});
}

template <i32 group>
void commit(hopper::MBarrier& done) {
  execute_alone({.operation = TensorOperation::kCommit, .group = group, .shared = done.address()});
}

}  // namespace pyhip_aot::device::blackwell
