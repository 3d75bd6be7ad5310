// __half and the bf16 types, alone and in pairs. Each operation is done in f32 and rounded once.
#pragma once

#include "prelude/sim/rounding.h"
#include "prelude/sim/source/runtime.h"

namespace pyhip_aot::sim_source {

template <class Format>
struct Half {
  unsigned short data;

  Half() = default;
  Half(float value) : data(device::rounded_bits<Format>(value)) {}
  operator float() const { return device::to_f32(Format{data}); }
  Half operator-() const { return -float{*this}; }
};

template <class Format>
struct alignas(4) HalfPair {
  Half<Format> x, y;
};

// The double holds the product and nearly always the sum. Rounding it to odd on the way to f32
// keeps the second rounding right.
template <class Format>
Half<Format> fused(Half<Format> a, Half<Format> b, Half<Format> c) {
  const double exact = double{a} * double{b} + double{c};
  const float near = static_cast<float>(exact);
  if (near == exact || !isfinite(near)) return near;
  return __uint_as_float((__float_as_uint(near) - (fabs(near) > fabs(exact))) | 1);
}

}  // namespace pyhip_aot::sim_source

#define PYHIP_AOT_HALF pyhip_aot::sim_source::Half<Format>
#define PYHIP_AOT_HALF_PAIR pyhip_aot::sim_source::HalfPair<Format>

#define PYHIP_AOT_HALF_BINARY(name, result)                                   \
  template <class Format>                                                     \
  PYHIP_AOT_HALF name(PYHIP_AOT_HALF first, PYHIP_AOT_HALF second) {          \
    const float a = first, b = second;                                        \
    return result;                                                            \
  }                                                                           \
  template <class Format>                                                     \
  PYHIP_AOT_HALF_PAIR name##2(PYHIP_AOT_HALF_PAIR a, PYHIP_AOT_HALF_PAIR b) { \
    return {name(a.x, b.x), name(a.y, b.y)};                                  \
  }
PYHIP_AOT_HALF_BINARY(__hadd, a + b)
PYHIP_AOT_HALF_BINARY(__hsub, a - b)
PYHIP_AOT_HALF_BINARY(__hmul, (a * b))
PYHIP_AOT_HALF_BINARY(__hdiv, a / b)
PYHIP_AOT_HALF_BINARY(__hmin, fminf(a, b))
PYHIP_AOT_HALF_BINARY(__hmax, fmaxf(a, b))
#define __h2div __hdiv2

#define PYHIP_AOT_HALF_OPERATOR(op, Type, name)           \
  template <class Format>                                 \
  Type operator op(Type a, Type b) {                      \
    return name(a, b);                                    \
  }                                                       \
  template <class Format>                                 \
  Type& operator op## = (Type & a, __remove_cv(Type) b) { \
    return a = name(a, b);                                \
  }
#define PYHIP_AOT_HALF_OPERATORS(op, name)          \
  PYHIP_AOT_HALF_OPERATOR(op, PYHIP_AOT_HALF, name) \
  PYHIP_AOT_HALF_OPERATOR(op, PYHIP_AOT_HALF_PAIR, name##2)
namespace pyhip_aot::sim_source {
PYHIP_AOT_HALF_OPERATORS(+, __hadd)
PYHIP_AOT_HALF_OPERATORS(-, __hsub)
PYHIP_AOT_HALF_OPERATORS(*, __hmul)
PYHIP_AOT_HALF_OPERATORS(/, __hdiv)
}  // namespace pyhip_aot::sim_source

// For the one format of `Half` and `Pair`, whose functions have `name` in theirs.
#define PYHIP_AOT_HALF_FUNCTIONS(Half, Pair, name)                                             \
  inline Half __float2##name(float x) { return x; }                                            \
  inline Half __float2##name##_rn(float x) { return x; }                                       \
  inline Half __int2##name##_rn(int x) { return x; }                                           \
  inline float __##name##2float(Half x) { return x; }                                          \
  inline Pair __float2##name##2_rn(float x) { return {x, x}; }                                 \
  inline Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }                       \
  inline Pair __float22##name##2_rn(float2 pair) { return {pair.x, pair.y}; }                  \
  inline float2 __##name##22float2(Pair pair) { return {pair.x, pair.y}; }                     \
  inline Pair __##name##2##name##2(Half x) { return {x, x}; }                                  \
  inline Pair __halves2##name##2(Half x, Half y) { return {x, y}; }                            \
  inline Pair make_##name##2(Half x, Half y) { return {x, y}; }                                \
  inline Half __low2##name(Pair pair) { return pair.x; }                                       \
  inline Half __high2##name(Pair pair) { return pair.y; }                                      \
  inline float __low2float(Pair pair) { return pair.x; }                                       \
  inline float __high2float(Pair pair) { return pair.y; }                                      \
  inline unsigned short __##name##_as_ushort(Half x) { return x.data; }                        \
  inline Half __ushort_as_##name(unsigned short x) { return __builtin_bit_cast(Half, x); }     \
  inline Half __hneg(Half x) { return -x; }                                                    \
  inline Half __habs(Half x) { return fabsf(x); }                                              \
  inline Half hexp(Half x) { return expf(x); }                                                 \
  inline Half hlog(Half x) { return logf(x); }                                                 \
  inline Half hrcp(Half x) { return 1 / float{x}; }                                            \
  inline Half hsqrt(Half x) { return sqrtf(x); }                                               \
  inline Half hrsqrt(Half x) { return rsqrtf(x); }                                             \
  inline bool __heq(Half a, Half b) { return float{a} == float{b}; }                           \
  inline bool __hlt(Half a, Half b) { return float{a} < float{b}; }                            \
  inline bool __hle(Half a, Half b) { return float{a} <= float{b}; }                           \
  inline bool __hgt(Half a, Half b) { return float{a} > float{b}; }                            \
  inline bool __hge(Half a, Half b) { return float{a} >= float{b}; }                           \
  inline bool __hisnan(Half x) { return isnan(float{x}); }                                     \
  inline Half __hfma(Half a, Half b, Half c) { return pyhip_aot::sim_source::fused(a, b, c); } \
  inline Pair __hfma2(Pair a, Pair b, Pair c) {                                                \
    return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)};                                     \
  }

using __half = pyhip_aot::sim_source::Half<pyhip_aot::device::fp16>;
using __half2 = pyhip_aot::sim_source::HalfPair<pyhip_aot::device::fp16>;
using half = __half;
using half2 = __half2;
PYHIP_AOT_HALF_FUNCTIONS(__half, __half2, half)

using __nv_bfloat16 = pyhip_aot::sim_source::Half<pyhip_aot::device::bf16>;
using __nv_bfloat162 = pyhip_aot::sim_source::HalfPair<pyhip_aot::device::bf16>;
PYHIP_AOT_HALF_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
#if defined(PYHIP_AOT_NVIDIA)
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
#else
using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;
using hip_bfloat16 = __nv_bfloat16;
#endif
