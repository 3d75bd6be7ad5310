// Warpgroup matrix instructions: four warps add a (64 x depth) * b (width x depth)^T to f32 sums,
// asynchronously. With FP8 they keep fewer bits of a sum than f32 has.
#pragma once

#include "prelude/wgmma/types.h"

namespace pyhip_aot::device::hopper {

// The compiler does not know that wgmma is asynchronous. These keep its own use of the registers on
// the right side of wgmma_begin() and wgmma_wait().
template <i32 width>
PYHIP_DEVICE void pin(Accumulator<width>& accumulator) {
  PYHIP_UNROLL
  for (i32 i = 0; i < width / 2; ++i) asm volatile("" : "+f"(accumulator.sums[i])::"memory");
}

template <i32 width>
PYHIP_DEVICE void pin(Accumulator<width, i32>& accumulator) {
  PYHIP_UNROLL
  for (i32 i = 0; i < width / 2; ++i) asm volatile("" : "+r"(accumulator.sums[i])::"memory");
}

PYHIP_DEVICE void pin(RegisterOperand& operand) {
  PYHIP_UNROLL
  for (i32 i = 0; i < 4; ++i) asm volatile("" : "+r"(operand[i])::"memory");
}

// These two enclose a batch of instructions.
PYHIP_DEVICE void wgmma_begin() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
PYHIP_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the last `pending` batches.
template <i32 pending>
PYHIP_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

// wgmma<T>(accumulator, a, b, add) exists for each width below. Unless `add`, it overwrites the
// sums. Inline assembly must name every register, hence the macros.
#define PYHIP_NAMES_8 "%0,%1,%2,%3"
#define PYHIP_NAMES_16 PYHIP_NAMES_8 ",%4,%5,%6,%7"
#define PYHIP_NAMES_24 PYHIP_NAMES_16 ",%8,%9,%10,%11"
#define PYHIP_NAMES_32 PYHIP_NAMES_24 ",%12,%13,%14,%15"
#define PYHIP_NAMES_48 PYHIP_NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define PYHIP_NAMES_64 PYHIP_NAMES_48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define PYHIP_NAMES_80 PYHIP_NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define PYHIP_NAMES_96 PYHIP_NAMES_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define PYHIP_NAMES_112 PYHIP_NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55"
#define PYHIP_NAMES_128 PYHIP_NAMES_112 ",%56,%57,%58,%59,%60,%61,%62,%63"
#define PYHIP_NAMES_144 PYHIP_NAMES_128 ",%64,%65,%66,%67,%68,%69,%70,%71"
#define PYHIP_NAMES_160 PYHIP_NAMES_144 ",%72,%73,%74,%75,%76,%77,%78,%79"
#define PYHIP_NAMES_176 PYHIP_NAMES_160 ",%80,%81,%82,%83,%84,%85,%86,%87"
#define PYHIP_NAMES_192 PYHIP_NAMES_176 ",%88,%89,%90,%91,%92,%93,%94,%95"
#define PYHIP_NAMES_208 PYHIP_NAMES_192 ",%96,%97,%98,%99,%100,%101,%102,%103"
#define PYHIP_NAMES_224 PYHIP_NAMES_208 ",%104,%105,%106,%107,%108,%109,%110,%111"
#define PYHIP_NAMES_240 PYHIP_NAMES_224 ",%112,%113,%114,%115,%116,%117,%118,%119"
#define PYHIP_NAMES_256 PYHIP_NAMES_240 ",%120,%121,%122,%123,%124,%125,%126,%127"

// `kind` is the constraint: "+f" or "+r".
#define PYHIP_FOUR(kind, i) \
  kind(d.sums[i]), kind(d.sums[(i) + 1]), kind(d.sums[(i) + 2]), kind(d.sums[(i) + 3])
#define PYHIP_EIGHT(kind, i) PYHIP_FOUR(kind, i), PYHIP_FOUR(kind, (i) + 4)
#define PYHIP_SIXTEEN(kind, i) PYHIP_EIGHT(kind, i), PYHIP_EIGHT(kind, (i) + 8)
#define PYHIP_SUMS_8(kind) PYHIP_FOUR(kind, 0)
#define PYHIP_SUMS_16(kind) PYHIP_EIGHT(kind, 0)
#define PYHIP_SUMS_24(kind) PYHIP_SUMS_16(kind), PYHIP_FOUR(kind, 8)
#define PYHIP_SUMS_32(kind) PYHIP_SIXTEEN(kind, 0)
#define PYHIP_SUMS_48(kind) PYHIP_SUMS_32(kind), PYHIP_EIGHT(kind, 16)
#define PYHIP_SUMS_64(kind) PYHIP_SUMS_48(kind), PYHIP_EIGHT(kind, 24)
#define PYHIP_SUMS_80(kind) PYHIP_SUMS_64(kind), PYHIP_EIGHT(kind, 32)
#define PYHIP_SUMS_96(kind) PYHIP_SUMS_80(kind), PYHIP_EIGHT(kind, 40)
#define PYHIP_SUMS_112(kind) PYHIP_SUMS_96(kind), PYHIP_EIGHT(kind, 48)
#define PYHIP_SUMS_128(kind) PYHIP_SUMS_112(kind), PYHIP_EIGHT(kind, 56)
#define PYHIP_SUMS_144(kind) PYHIP_SUMS_128(kind), PYHIP_EIGHT(kind, 64)
#define PYHIP_SUMS_160(kind) PYHIP_SUMS_144(kind), PYHIP_EIGHT(kind, 72)
#define PYHIP_SUMS_176(kind) PYHIP_SUMS_160(kind), PYHIP_EIGHT(kind, 80)
#define PYHIP_SUMS_192(kind) PYHIP_SUMS_176(kind), PYHIP_EIGHT(kind, 88)
#define PYHIP_SUMS_208(kind) PYHIP_SUMS_192(kind), PYHIP_EIGHT(kind, 96)
#define PYHIP_SUMS_224(kind) PYHIP_SUMS_208(kind), PYHIP_EIGHT(kind, 104)
#define PYHIP_SUMS_240(kind) PYHIP_SUMS_224(kind), PYHIP_EIGHT(kind, 112)
#define PYHIP_SUMS_256(kind) PYHIP_SUMS_240(kind), PYHIP_EIGHT(kind, 120)

#define PYHIP_WGMMA_TEXT(width, add, types, operands)                                           \
  "{ .reg .pred p; setp.ne.u32 p, %" #add ", 0; wgmma.mma_async.sync.aligned.m64n" #width types \
  " {" PYHIP_NAMES_##width "}, " operands "; }"

// FP8 has no flags for transposed operands.
#define PYHIP_WGMMA_OF_TYPE(width, add, operands, flags, ...)                                    \
  if constexpr (is_same<Input, bf16>) {                                                          \
    asm volatile(PYHIP_WGMMA_TEXT(width, add, "k16.f32.bf16.bf16", operands flags) __VA_ARGS__); \
  } else if constexpr (is_same<Input, fp16>) {                                                   \
    asm volatile(PYHIP_WGMMA_TEXT(width, add, "k16.f32.f16.f16", operands flags) __VA_ARGS__);   \
  } else {                                                                                       \
    static_assert(is_same<Input, e4m3fn> && !B::transposed);                                     \
    asm volatile(PYHIP_WGMMA_TEXT(width, add, "k32.f32.e4m3.e4m3", operands) __VA_ARGS__);       \
  }

// Takes the width, and the seven operand numbers that follow the sums.
#define PYHIP_WGMMA(width, add_at, b_at, b_flag, a0, a1, a2, a3)                                 \
  template <class Input, bool turns_a, class B>                                                  \
  PYHIP_DEVICE void wgmma(Accumulator<width>& d, OperandInShared<turns_a> a, B b, bool add) {    \
    static_assert(sizeof(Input) == 2 || !turns_a);                                               \
    PYHIP_WGMMA_OF_TYPE(width, add_at, "%" #a0 ", %" #b_at ", p, 1, 1",                          \
                        ", %" #a1 ", %" #b_flag, : PYHIP_SUMS_##width("+f") : "r"(u32{add}),     \
                        "l"(b.descriptor), "n"(i32{B::transposed}), "l"(a.descriptor),           \
                        "n"(i32{turns_a}))                                                       \
  }                                                                                              \
  template <class Input, class B>                                                                \
  PYHIP_DEVICE void wgmma(Accumulator<width>& d, const RegisterOperand& a, B b, bool add) {      \
    PYHIP_WGMMA_OF_TYPE(                                                                         \
        width, add_at, "{%" #a0 ", %" #a1 ", %" #a2 ", %" #a3 "}, %" #b_at ", p, 1, 1",          \
        ", %" #b_flag, : PYHIP_SUMS_##width("+f") : "r"(u32{add}), "l"(b.descriptor),            \
        "n"(i32{B::transposed}), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))                     \
  }                                                                                              \
  template <class Input>                                                                         \
  PYHIP_DEVICE void wgmma(Accumulator<width, i32>& d, SharedOperand a, SharedOperand b,          \
                          bool add) {                                                            \
    static_assert(is_same<Input, i8>);                                                           \
    asm volatile(PYHIP_WGMMA_TEXT(width, add_at, "k32.s32.s8.s8", "%" #b_flag ", %" #b_at ", p") \
                 : PYHIP_SUMS_##width("+r")                                                      \
                 : "r"(u32{add}), "l"(b.descriptor), "l"(a.descriptor));                         \
  }

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their assembly text
PYHIP_WGMMA(8, 4, 5, 6, 7, 8, 9, 10)
PYHIP_WGMMA(16, 8, 9, 10, 11, 12, 13, 14)
PYHIP_WGMMA(24, 12, 13, 14, 15, 16, 17, 18)
PYHIP_WGMMA(32, 16, 17, 18, 19, 20, 21, 22)
PYHIP_WGMMA(48, 24, 25, 26, 27, 28, 29, 30)
PYHIP_WGMMA(64, 32, 33, 34, 35, 36, 37, 38)
PYHIP_WGMMA(80, 40, 41, 42, 43, 44, 45, 46)
PYHIP_WGMMA(96, 48, 49, 50, 51, 52, 53, 54)
PYHIP_WGMMA(112, 56, 57, 58, 59, 60, 61, 62)
PYHIP_WGMMA(128, 64, 65, 66, 67, 68, 69, 70)
PYHIP_WGMMA(144, 72, 73, 74, 75, 76, 77, 78)
PYHIP_WGMMA(160, 80, 81, 82, 83, 84, 85, 86)
PYHIP_WGMMA(176, 88, 89, 90, 91, 92, 93, 94)
PYHIP_WGMMA(192, 96, 97, 98, 99, 100, 101, 102)
PYHIP_WGMMA(208, 104, 105, 106, 107, 108, 109, 110)
PYHIP_WGMMA(224, 112, 113, 114, 115, 116, 117, 118)
PYHIP_WGMMA(240, 120, 121, 122, 123, 124, 125, 126)
PYHIP_WGMMA(256, 128, 129, 130, 131, 132, 133, 134)
// NOLINTEND(bugprone-branch-clone)

}  // namespace pyhip_aot::device::hopper
