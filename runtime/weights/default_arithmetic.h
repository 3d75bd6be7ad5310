// Rounds to nearest and keeps subnormals for as long as it lives, as a GPU does, whatever the
// calling thread has set. <cfenv> would do this, but every user would then have to link libm.
#pragma once

#include <cstdint>

namespace pyhip_aot::runtime {

class DefaultArithmetic {
 public:
  DefaultArithmetic() { set(kDefault); }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() { set(callers_); }

 private:
#ifdef __aarch64__
  using Control = uint64_t;
  static constexpr Control kDefault = 0;
  static void set(Control control) { asm volatile("msr fpcr, %0" ::"r"(control) : "memory"); }
  static Control get() {
    Control control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
  }
#else
  using Control = uint32_t;
  static constexpr Control kDefault = 0x1F80;
  static void set(Control control) { asm volatile("ldmxcsr %0" ::"m"(control) : "memory"); }
  static Control get() { return __builtin_ia32_stmxcsr(); }
#endif

  Control callers_ = get();
};

}  // namespace pyhip_aot::runtime
