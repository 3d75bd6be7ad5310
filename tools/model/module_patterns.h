// The lists by which a checkpoint says which of its modules are quantised.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

namespace pyhip_aot::tools {

class ModulePatterns {
 public:
  // A match holds one string of each list. Looking for these first spares nearly every search.
  using Clues = std::vector<std::vector<std::string>>;

  // A name or a glob, which takes in all that lies under it; or one of Python's regular
  // expressions, which after "re:" must match from the start.
  void add(const std::string& pattern);

  // `module` is such as "model.layers.3.mlp.up_proj".
  bool names(const std::string& module) const;    // outright
  bool matches(const std::string& module) const;  // outright, or by a glob or an expression

 private:
  struct Search {
    Clues clues;
    bool is_nested;  // it speaks of a text model inside a larger one
    std::function<bool(const std::string&)> matches;
  };

  void add_expression(const std::string& pattern, const std::string& expression, bool is_anchored);

  std::set<std::string, std::less<>> names_;
  std::vector<Search> searches_;
  double expansion_ = 0;
};

}  // namespace pyhip_aot::tools
