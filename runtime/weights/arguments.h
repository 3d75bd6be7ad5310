// Checks of what the functions of weights.h are given.
#pragma once

#include <initializer_list>

#include "pyhip_aot/weights.h"
#include "runtime/c_guard.h"

namespace pyhip_aot::runtime {

// The position of `value` among the choices.
inline int choose(const char* name, const char* value,
                  std::initializer_list<std::string_view> choices) {
  std::string known;
  for (const std::string_view& choice : choices) {
    if (choice == required(value, name)) return static_cast<int>(&choice - choices.begin());
    append_listed(known, choice);
  }
  fail(PYHIP_AOT_INVALID_ARGUMENT, name, "=", value, " is not one of ", known);
}

inline void require_extent(const char* name, int64_t extent, int64_t multiple_of = 1) {
  if (extent < 0 || extent > INT32_MAX) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, name, "=", extent, " is outside 0 to ", INT32_MAX);
  }
  if (extent % multiple_of != 0) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, name, "=", extent, " is not a multiple of ", multiple_of,
         "; pad the matrix with zeros");
  }
}

// An empty buffer may be null.
template <class T>
T* buffer(T* pointer, bool is_used, const char* name) {
  return is_used ? required(pointer, name) : pointer;
}

}  // namespace pyhip_aot::runtime
