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

template <class Block>
[[noreturn]] void fail_launch(const char* kernel, const Block& block, int thread, int wave_size,
                              const Fault& cause) {
  runtime::fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", kernel, ", block (", block[0], ", ", block[1],
                ", ", block[2], "), thread ", thread, " (wave ", thread / wave_size, ", lane ",
                thread % wave_size, "): ", cause.what());
}

}  // namespace pyhip_aot::simulator
