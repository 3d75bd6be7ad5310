// A kernel's bug, as the checks report it. The runner adds where it happened.
#pragma once

#include <stdexcept>

#include "runtime/error.h"

namespace pyhip_aot::simulator {

class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fault(const Parts&... parts) {
  throw Fault(runtime::concat(parts...));
}

}  // namespace pyhip_aot::simulator
