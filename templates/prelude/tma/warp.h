// Instructions that a whole warp executes together. tma/types.h says how their matrices lie.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device::hopper {

// wave_id(), by a shuffle that tells the compiler that it is the same in every lane.
PYHIP_DEVICE i32 uniform_wave_id() { return static_cast<i32>(shuffle(wave_id(), 0)); }

// True in one lane, always the same. The compiler then knows that TMA's operands are uniform.
PYHIP_DEVICE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

PYHIP_DEVICE void sync_warp() { __syncwarp(); }

// Named barriers 1 to 15, for `threads` of the block. arrive_at() counts, and does not wait.
PYHIP_DEVICE void meet_at(i32 number, i32 threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

PYHIP_DEVICE void arrive_at(i32 number, i32 threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// A whole warpgroup sets how many registers each of its threads has. Raising waits for others to
// lower.
template <i32 registers>
PYHIP_DEVICE void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(registers));
}

template <i32 registers>
PYHIP_DEVICE void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(registers));
}

// In these three, `row` is the lane's MatrixAddress in shared memory.
PYHIP_DEVICE void store_matrices(void* row, const Chunk& matrices) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(matrices[0]), "r"(matrices[1]), "r"(matrices[2]), "r"(matrices[3])
      : "memory");
}

PYHIP_DEVICE Chunk load_matrices(const void* row) {
  Chunk matrices{};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(shared_address(row))
               : "memory");
  return matrices;
}

PYHIP_DEVICE Chunk load_transposed_matrices(const void* row) {
  Chunk matrices{};
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(matrices[0]), "=r"(matrices[1]), "=r"(matrices[2]), "=r"(matrices[3])
               : "r"(shared_address(row))
               : "memory");
  return matrices;
}

PYHIP_DEVICE u32 transpose_matrix(u32 matrix) {
  u32 transposed;
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(transposed) : "r"(matrix));
  return transposed;
}

}  // namespace pyhip_aot::device::hopper
