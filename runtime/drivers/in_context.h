#pragma once

#include "runtime/drivers/driver.h"

namespace pyhip_aot::runtime {

// Runs `body(context)` with a context of the driver's device current, then restores the caller's.
template <class Body>
[[gnu::always_inline]] inline void in_context(Driver& driver, Body body) {
  const Context context = driver.enter();
  try {
    body(context);
  } catch (...) {
    if (context.restore >= 0) driver.leave(context);
    throw;
  }
  if (context.restore >= 0) driver.leave(context);
}

}  // namespace pyhip_aot::runtime
