// The matrix instructions as host code. They hand over raw registers: only the simulator knows
// which lane holds what.
#pragma once

#include "prelude/prelude.h"

namespace pyhip_aot::device {

template <class Operand, class Result>
void matrix_instruction(sim_abi::Format format, i32 size, const Operand& a, u32 a_scale,
                        const Operand& b, u32 b_scale, Result& c) {
  sim_abi::Matrix registers{&a, &b, reinterpret_cast<f32*>(&c), a_scale, b_scale};
  collective(sim_abi::Collective::kMatrix, sim_abi::matrix_detail(format, size, sizeof(Operand)), 0,
             &registers);
}

template <class T>
inline constexpr auto format_of = is_same<T, i8>     ? sim_abi::Format::kInt8
                                  : sizeof(T) == 1   ? sim_abi::Format::kFp8
                                  : is_same<T, bf16> ? sim_abi::Format::kBf16
                                                     : sim_abi::Format::kFp16;

#if defined(PYHIP_AOT_NVIDIA)
template <class T>
void m16n8k16(f32& c0, f32& c1, f32& c2, f32& c3, const Chunk& a, u32 b0, u32 b1) {
  Run c{{c0, c1, c2, c3}};
  matrix_instruction(format_of<T>, 16, a, 0, Chunk{{b0, b1}}, 0, c);
  c0 = c[0];
  c1 = c[1];
  c2 = c[2];
  c3 = c[3];
}
#elif defined(PYHIP_AOT_CDNA)
template <class T, i32 size, class Operand>
void mfma(const Operand& a, const Operand& b, Native<f32, size * size / wave_size>& c) {
  matrix_instruction(format_of<T>, size, a, 0, b, 0, c);
}
#else
template <class T, class Operand>
void wmma(const Operand& a, const Operand& b, Native<f32, 8>& c) {
  matrix_instruction(format_of<T>, 16, a, 0, b, 0, c);
}
#endif

template <class Operand, class Result>
void multiply_int8(const Operand& a, const Operand& b, Result& c) {
  matrix_instruction(sim_abi::Format::kInt8, 16, a, 0, b, 0, c);
}

#if defined(PYHIP_AOT_HAS_FP8)
template <i32 size, class Operand>
void multiply_fp8(const Operand& a, const Operand& b, Native<f32, size * size / wave_size>& c) {
  matrix_instruction(sim_abi::Format::kFp8, size, a, 0, b, 0, c);
}
#endif

#if defined(PYHIP_AOT_HAS_FP4)
template <i32 size>
void mfma_scaled_fp4(const Chunk& a, u32 a_scale, const Chunk& b, u32 b_scale,
                     Native<f32, size * size / wave_size>& c) {
  matrix_instruction(sim_abi::Format::kScaledFp4, size, a, a_scale, b, b_scale, c);
}

inline void mfma_scaled_fp8(const Vector<Chunk, 2>& a, u32 a_scale, const Vector<Chunk, 2>& b,
                            u32 b_scale, Native<f32, 4>& c) {
  matrix_instruction(sim_abi::Format::kScaledFp8, 16, a, a_scale, b, b_scale, c);
}
#endif

}  // namespace pyhip_aot::device
