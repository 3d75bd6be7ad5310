// float4 and its kin. HIP's have arithmetic, and CUDA's have none.
#pragma once

#include "prelude/sim/source/language.h"

namespace pyhip_aot::sim_source {

template <class T, int count>
struct Fields;
template <class T>
struct Fields<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) Fields<T, 2> {
  T x, y;
};
template <class T>
struct Fields<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(sizeof(T) == 8 ? 16 : 4 * sizeof(T)) Fields<T, 4> {
  T x, y, z, w;
};

}  // namespace pyhip_aot::sim_source

template <class T, int count>
struct HIP_vector_type : pyhip_aot::sim_source::Fields<T, count> {
  HIP_vector_type() = default;
  template <class... Rest>
  constexpr HIP_vector_type(T x, T y, Rest... rest)
      : pyhip_aot::sim_source::Fields<T, count>{x, y, static_cast<T>(rest)...} {}
  constexpr HIP_vector_type(T x) : pyhip_aot::sim_source::Fields<T, count>{x} {
#if defined(PYHIP_AOT_AMD)
    if constexpr (count > 1) this->y = x;
    if constexpr (count > 2) this->z = x;
    if constexpr (count > 3) this->w = x;
#endif
  }

  // clang checks no alignment in a trivial copy. So most copies are led to the templates, while
  // the type stays trivial, as unions need.
  explicit HIP_vector_type(const HIP_vector_type&) = default;
  template <class = void>
  constexpr HIP_vector_type(const HIP_vector_type& other)
      : pyhip_aot::sim_source::Fields<T, count>(other) {}
  template <class Other>
    requires __is_same
  (__remove_reference_t(Other), HIP_vector_type) constexpr HIP_vector_type& operator=(
      Other&& other) {
    return *this = static_cast<const HIP_vector_type&>(other);
  }
};

#if defined(PYHIP_AOT_AMD)
#define PYHIP_AOT_LANEWISE(op)                                                           \
  template <class T, int count>                                                          \
  HIP_vector_type<T, count> operator op(HIP_vector_type<T, count> a,                     \
                                        HIP_vector_type<T, count> b) {                   \
    for (int i = 0; i < count; ++i) (&a.x)[i] = (&a.x)[i] op(&b.x)[i];                   \
    return a;                                                                            \
  }                                                                                      \
  template <class T, int count>                                                          \
  HIP_vector_type<T, count> operator op(HIP_vector_type<T, count> a, __remove_cv(T) b) { \
    return a op HIP_vector_type<T, count>(b);                                            \
  }                                                                                      \
  template <class T, int count>                                                          \
  HIP_vector_type<T, count> operator op(decltype(HIP_vector_type<T, 1>::x) a,            \
                                        HIP_vector_type<T, count> b) {                   \
    return HIP_vector_type<T, count>(a) op b;                                            \
  }                                                                                      \
  template <class T, int count, class Other>                                             \
  HIP_vector_type<T, count>& operator op## = (HIP_vector_type<T, count> & a, Other b) {  \
    return a = a op b;                                                                   \
  }
PYHIP_AOT_LANEWISE(+)
PYHIP_AOT_LANEWISE(-)
PYHIP_AOT_LANEWISE(*)
PYHIP_AOT_LANEWISE(/)
#endif

#define PYHIP_AOT_VECTORS(name, T)                                   \
  using name##1 = HIP_vector_type<T, 1>;                             \
  using name##2 = HIP_vector_type<T, 2>;                             \
  using name##3 = HIP_vector_type<T, 3>;                             \
  using name##4 = HIP_vector_type<T, 4>;                             \
  inline name##1 make_##name##1(T x) { return {x}; }                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
PYHIP_AOT_VECTORS(char, signed char)
PYHIP_AOT_VECTORS(uchar, unsigned char)
PYHIP_AOT_VECTORS(short, short)
PYHIP_AOT_VECTORS(ushort, unsigned short)
PYHIP_AOT_VECTORS(int, int)
PYHIP_AOT_VECTORS(uint, unsigned)
PYHIP_AOT_VECTORS(long, long)
PYHIP_AOT_VECTORS(ulong, unsigned long)
PYHIP_AOT_VECTORS(longlong, long long)
PYHIP_AOT_VECTORS(ulonglong, unsigned long long)
PYHIP_AOT_VECTORS(float, float)
PYHIP_AOT_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  template <pyhip_aot::sim_source::Coordinate which>
  dim3(pyhip_aot::sim_source::Axes<which> axes) : dim3(axes.x, axes.y, axes.z) {}
};
