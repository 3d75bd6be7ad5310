// Finds the programs that a build runs.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tools/plan/recipes.h"

namespace pyhip_aot::tools {

struct ToolchainChoices {
  // Each is a name or a path; empty to search, and "none" to do without.
  std::string clang;
  std::string nvcc;
  std::string python;
  std::string launcher;  // words to put before each compile, such as "ccache"
  std::string hipcc;     // for sources that include HIP's headers
  bool uses_rtc = false;
};

class Toolchains {
 public:
  explicit Toolchains(ToolchainChoices choices);

  // The first that is new enough for the target.
  std::optional<Compiler> find_compiler(const Target& target);
  Compiler compiler(const Target& target, Recipe recipe = Recipe::kCompile);
  static std::string compiler_needed(const Target& target,
                                     bool is_rtc = false);  // "nvcc 12.8 or later"

  bool uses_rtc(const Target& target) const;
  std::vector<std::string> launcher() const;
  fs::path python() const;  // one that has Jinja2
  static fs::path ninja();

 private:
  std::optional<Compiler> find_offline_compiler(const Target& target);
  Compiler hip_compiler(const Target& target) const;

  ToolchainChoices choices_;
  std::map<fs::path, std::string> versions_;
};

}  // namespace pyhip_aot::tools
