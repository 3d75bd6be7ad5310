// Adds to the C ABI the one thing that the kernel tests need beyond it.
#include "runtime/device.h"

using CounterCallback = void(const char* name, int64_t value);

extern "C" PYHIP_AOT_API void pyhip_aot_test_take_counters(pyhip_aot_device* device,
                                                           CounterCallback* report) {
  for (const auto& counter :
       static_cast<pyhip_aot::runtime::Device*>(device)->driver().take_counters()) {
    report(counter.name.c_str(), counter.value);
  }
}
