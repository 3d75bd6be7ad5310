#pragma once

#include "runtime/drivers/driver.h"

namespace pyhip_aot::runtime {

// Keeps a context of the driver's device current for as long as it lives.
class ContextScope {
 public:
  explicit ContextScope(Driver& driver) : driver_(driver), context_(driver.enter()) {}
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    if (context_.restore >= 0) driver_.leave(context_);
  }

  const Context& context() const { return context_; }

 private:
  Driver& driver_;
  Context context_;
};

}  // namespace pyhip_aot::runtime
