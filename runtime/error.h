// The one exception of the runtime and the tools. The C ABI turns it into a status and a message.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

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

// Text or a number. Messages are made of these so that every message shares one piece of code.
struct MessagePart {
  template <class Part>
  explicit MessagePart(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      is_negative = std::cmp_less(part, 0);
      number = static_cast<uint64_t>(part);
    } else {
      text = std::string_view(part);
      is_text = true;
    }
  }

  std::string_view text;
  uint64_t number = 0;
  bool is_text = false;
  bool is_negative = false;
};

[[gnu::noinline]] inline std::string join_parts(std::initializer_list<MessagePart> parts) {
  std::string text;
  for (const MessagePart& part : parts) {
    if (part.is_negative) text += '-';
    text +=
        part.is_text ? part.text : std::to_string(part.is_negative ? -part.number : part.number);
  }
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void fail_with_parts(
    pyhip_aot_status status, std::initializer_list<MessagePart> parts) {
  throw Error(status, join_parts(parts));
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  return join_parts({MessagePart(parts)...});
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(pyhip_aot_status status, const Parts&... parts) {
  fail_with_parts(status, {MessagePart(parts)...});
}

// Adds one name to a list that is written "a, b, c".
inline void append_listed(std::string& list, std::string_view name) {
  if (!list.empty()) list += ", ";
  list += name;
}

}  // namespace pyhip_aot::runtime
