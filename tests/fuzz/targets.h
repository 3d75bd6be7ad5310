// Each parser of the project, as a function of bytes: for libFuzzer and for the seeded tests.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pyhip_aot::fuzz {

struct Target {
  std::string_view name;
  // Throws runtime::Error to refuse the input. Anything else that it throws is a bug.
  void (*parse)(std::string_view input);
  std::vector<std::string> (*seeds)();  // inputs that it accepts
};

std::span<const Target> targets();

bool accepts(const Target& target, std::string_view input);

}  // namespace pyhip_aot::fuzz
