// A plain kernel dereferences pointers itself, so the compiler's sanitizers are made to call a
// function at each access, call and branch. These are those functions, in place of the sanitizers'
// own libraries: they tell the simulator.
#pragma once

#include "prelude/sim/rounding.h"
#include "prelude/sim/source/abi.h"

// For what the simulator must not take for the kernel's own work.
#define PYHIP_AOT_UNSEEN \
  __attribute__((disable_sanitizer_instrumentation, no_sanitize("coverage", "undefined")))
#define PYHIP_AOT_HOOK extern "C" __attribute__((used)) PYHIP_AOT_UNSEEN inline

// The linker's names for the two ends of this library.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

namespace pyhip_aot::sim_source {

using sim_abi::Access;
using Bytes = decltype(sizeof(0));

// Null until the first launch, so while static constructors run.
inline const sim_abi::SourceHooks* hooks = nullptr;

// Constants and __device__ variables lie in the library itself.
PYHIP_AOT_UNSEEN inline void access(const volatile void* address, Bytes bytes, Access kind) {
  if (hooks == nullptr || (address >= __ehdr_start && address < _end)) return;
  if (address < hooks || address >= hooks + 1)
    hooks->access(const_cast<const void*>(address), bytes, kind);
}

[[noreturn]] PYHIP_AOT_UNSEEN inline void fail(const char* cause, const char* detail,
                                               const char* file, int line) {
  hooks->fail(cause, detail, file, line);
  __builtin_trap();
}

// Gives the old value. Lanes take turns, so nothing can come between the read and the write.
template <class T, class Change>
PYHIP_AOT_UNSEEN T update(volatile T* address, const Change& change) {
  access(address, sizeof(T), Access::kAtomic);
  T& value = *const_cast<T*>(address);
  const T old = value;
  value = change(old);
  return old;
}

// The start of what clang passes for a thread_local variable and for undefined behaviour.
struct Variable {
  Bytes bytes;
  Bytes alignment;
};
struct Check {
  const char* file;
  int line;
  int column;
  const struct {
    unsigned short kind, width;
    char spelling[1];
  }* type;
};

#define PYHIP_AOT_ACCESS_HOOK(name, bytes, kind) \
  PYHIP_AOT_HOOK void __tsan_##name##bytes(void* address) { access(address, bytes, Access::kind); }
#define PYHIP_AOT_ACCESS_HOOKS(name, kind) \
  PYHIP_AOT_ACCESS_HOOK(name, 1, kind)     \
  PYHIP_AOT_ACCESS_HOOK(name, 2, kind)     \
  PYHIP_AOT_ACCESS_HOOK(name, 4, kind)     \
  PYHIP_AOT_ACCESS_HOOK(name, 8, kind)     \
  PYHIP_AOT_ACCESS_HOOK(name, 16, kind)
PYHIP_AOT_ACCESS_HOOKS(read, kRead)
PYHIP_AOT_ACCESS_HOOKS(write, kWrite)
PYHIP_AOT_ACCESS_HOOKS(unaligned_read, kRead)
PYHIP_AOT_ACCESS_HOOKS(unaligned_write, kWrite)
PYHIP_AOT_ACCESS_HOOKS(volatile_read, kVolatileRead)
PYHIP_AOT_ACCESS_HOOKS(volatile_write, kVolatileWrite)
PYHIP_AOT_ACCESS_HOOKS(unaligned_volatile_read, kVolatileRead)
PYHIP_AOT_ACCESS_HOOKS(unaligned_volatile_write, kVolatileWrite)

PYHIP_AOT_HOOK void* __tsan_memmove(void* to, const void* from, Bytes bytes) {
  access(from, bytes, Access::kRead);
  access(to, bytes, Access::kWrite);
  return __builtin_memmove(to, from, bytes);
}
PYHIP_AOT_HOOK void* __tsan_memcpy(void* to, const void* from, Bytes bytes) {
  return __tsan_memmove(to, from, bytes);
}
PYHIP_AOT_HOOK void* __tsan_memset(void* to, int value, Bytes bytes) {
  access(to, bytes, Access::kWrite);
  return __builtin_memset(to, value, bytes);
}

PYHIP_AOT_HOOK void __tsan_init() {}
PYHIP_AOT_HOOK void __tsan_func_entry(void* return_address) {
  if (hooks != nullptr) hooks->enter_function(return_address);
}
PYHIP_AOT_HOOK void __tsan_func_exit() {
  if (hooks != nullptr) hooks->leave_function();
}
PYHIP_AOT_HOOK void __sanitizer_cov_trace_pc() {
  if (hooks != nullptr) hooks->enter_block(__builtin_return_address(0));
}

// A __shared__ variable is thread_local, and with -femulated-tls each use of it asks here for its
// address. An extern one is weak and defined nowhere, so it comes as null. One that is not aligned
// is the compiler's note of whether a constructor has run, which for shared memory none must.
PYHIP_AOT_HOOK void* __emutls_get_address(const Variable* variable) {
  if (variable == nullptr) return hooks->shared_variable(nullptr, 0, 0);
  static bool has_run = true;
  if (variable->alignment == 1) return &has_run;
  return hooks->shared_variable(variable, variable->bytes, variable->alignment);
}

#define PYHIP_AOT_CHECK_HOOK(name, cause)                                 \
  PYHIP_AOT_HOOK void __ubsan_handle_##name##_abort(const Check* check) { \
    fail(cause, check->type->spelling, check->file, check->line);         \
  }
PYHIP_AOT_CHECK_HOOK(type_mismatch_v1, "misaligned access to a ")
PYHIP_AOT_CHECK_HOOK(out_of_bounds, "out-of-bounds index of a ")
PYHIP_AOT_CHECK_HOOK(divrem_overflow, "division by zero of a ")

// What clang calls to round a __bf16, and libgcc 12 lacks.
extern "C" __attribute__((used)) inline __bf16 __truncsfbf2(float value) {
  return __builtin_bit_cast(__bf16,
                            static_cast<device::u16>(device::rounded_bits<device::bf16>(value)));
}

PYHIP_AOT_HOOK void __assert_fail(const char* condition, const char* file, unsigned line,
                                  const char* /*function*/) noexcept {
  fail("failed assertion: ", condition, file, static_cast<int>(line));
}

}  // namespace pyhip_aot::sim_source
