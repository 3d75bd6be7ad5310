// The one exception of the runtime and the tools. The C ABI turns it into a status and a message.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "pyhip_aot/pyhip_aot.h"

namespace pyhip_aot::runtime {

class PYHIP_AOT_API Error : public std::runtime_error {
 public:
  Error(pyhip_aot_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  pyhip_aot_status status() const { return status_; }

 private:
  pyhip_aot_status status_;
};

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  const auto append = [&text]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += std::string_view(part);
    }
  };
  (append(parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(pyhip_aot_status status, const Parts&... parts) {
  throw Error(status, concat(parts...));
}

// Adds one name to a list that is written "a, b, c".
inline void append_listed(std::string& list, std::string_view name) {
  if (!list.empty()) list += ", ";
  list += name;
}

}  // namespace pyhip_aot::runtime
