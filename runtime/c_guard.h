// What stands at the C ABI: exceptions become statuses, and null pointers errors.
#pragma once

#include <cstdio>

#include "pyhip_aot/pyhip_aot.h"
#include "runtime/error.h"

namespace pyhip_aot::runtime {

inline pyhip_aot_status report(pyhip_aot_error* error, pyhip_aot_status status,
                               const char* message) {
  if (error != nullptr) {
    error->status = status;
    std::snprintf(error->message, sizeof(error->message), "%s", message);
  }
  return status;
}

[[gnu::cold]] inline pyhip_aot_status report_current_exception(pyhip_aot_error* error) {
  try {
    throw;
  } catch (const Error& failure) {
    return report(error, failure.status(), failure.what());
  } catch (const std::bad_alloc&) {
    return report(error, PYHIP_AOT_OUT_OF_MEMORY, "out of host memory; free some and call again");
  } catch (const std::exception& failure) {
    return report(error, PYHIP_AOT_INTERNAL_ERROR, failure.what());
  } catch (...) {
    return report(error, PYHIP_AOT_INTERNAL_ERROR, "a driver or a callback threw an exception");
  }
}

template <class Body>
pyhip_aot_status guarded(pyhip_aot_error* error, Body body) noexcept {
  try {
    body();
    return PYHIP_AOT_OK;
  } catch (...) {
    return report_current_exception(error);
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(PYHIP_AOT_INVALID_ARGUMENT, "`", name, "` must not be null");
  return pointer;
}

}  // namespace pyhip_aot::runtime
