// Element types and the few traits that device code needs. No vendor or standard header is used.
#pragma once

// The simulator compiles kernels as host code, and the tool the layout algebra.
#if defined(PYHIP_AOT_SIM) || !(defined(PYHIP_AOT_AMD) || defined(PYHIP_AOT_NVIDIA))
#define PYHIP_HOST_DEVICE
#define PYHIP_DEVICE inline
#else
#define PYHIP_HOST_DEVICE __attribute__((host)) __attribute__((device))
#define PYHIP_DEVICE __attribute__((device)) __attribute__((always_inline)) inline
#endif

namespace pyhip_aot::device {

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;
using f32 = float;

// Storage alone: arithmetic is done in f32.
struct bf16 {
  u16 bits;
};
struct fp16 {
  u16 bits;
};

struct e4m3fn {
  u8 bits;
};
struct e4m3fnuz {
  u8 bits;
};

// A TMA descriptor, which the runtime fills at launch.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool is_first, class First, class Second>
struct Choice {
  using Type = First;
};
template <class First, class Second>
struct Choice<false, First, Second> {
  using Type = Second;
};
template <bool is_first, class First, class Second>
using Either = typename Choice<is_first, First, Second>::Type;

// The value of a name such as 'bf16' or 'relu' in manifests and kernel arguments.
PYHIP_HOST_DEVICE constexpr i32 symbol(const char* name) {
  u32 hash = 2166136261U;
  for (; *name != 0; ++name) hash = (hash ^ static_cast<u8>(*name)) * 16777619U;
  return static_cast<i32>(hash >> 2 | 1U << 30);
}

template <i32 dtype>
struct ElementOf;
template <>
struct ElementOf<symbol("bf16")> {
  using Type = bf16;
};
template <>
struct ElementOf<symbol("fp16")> {
  using Type = fp16;
};
template <>
struct ElementOf<symbol("f32")> {
  using Type = f32;
};
template <>
struct ElementOf<symbol("e4m3fn")> {
  using Type = e4m3fn;
};
template <>
struct ElementOf<symbol("e4m3fnuz")> {
  using Type = e4m3fnuz;
};
template <>
struct ElementOf<symbol("u8")> {
  using Type = u8;
};
template <>
struct ElementOf<symbol("i8")> {
  using Type = i8;
};
template <>
struct ElementOf<symbol("i32")> {
  using Type = i32;
};
template <>
struct ElementOf<symbol("i64")> {
  using Type = i64;
};

template <i32 dtype>
using Element = typename ElementOf<dtype>::Type;

// The `Shared` type of a kernel that uses no shared memory.
struct NoShared {};

template <class Shared>
inline constexpr u32 shared_bytes_of = is_same<Shared, NoShared> ? 0 : sizeof(Shared);

template <class Cell, class T>
inline constexpr i32 values_in = sizeof(Cell) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)

template <class To, class From>
PYHIP_HOST_DEVICE constexpr To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  return __builtin_bit_cast(To, from);
}

template <class T>
PYHIP_HOST_DEVICE constexpr T min(T a, T b) {
  return b < a ? b : a;
}

template <class T>
PYHIP_HOST_DEVICE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

// Rounds up without overflow, for a >= 0 and b > 0.
template <class T>
PYHIP_HOST_DEVICE constexpr T cdiv(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

}  // namespace pyhip_aot::device
