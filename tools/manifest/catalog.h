// The targets and ops that a set of template folders defines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/manifest/manifest.h"
#include "tools/manifest/target.h"

namespace pyhip_aot::tools {

class Catalog {
 public:
  // Earlier folders win; the stock one comes last in any case.
  explicit Catalog(const std::vector<fs::path>& user_folders);

  const std::vector<fs::path>& folders() const { return folders_; }
  const std::vector<Target>& targets() const { return targets_; }
  Target target(std::string_view name) const;

  // The ops of the user's folders if any were given, and otherwise the stock ones.
  std::vector<std::string> ops() const;
  bool has_op(const std::string& name) const { return !op_folder(name).empty(); }
  const Manifest& op(const std::string& name);

  // `reference` is a kernel of `from`, or "op.kernel".
  const KernelSpec& kernel(const Manifest& from, const std::string& reference);

 private:
  fs::path op_folder(const std::string& name) const;
  void check_target_names(const Manifest& manifest) const;

  std::vector<fs::path> folders_;
  size_t own_folders_;
  std::vector<Target> targets_;
  std::map<std::string, Manifest> manifests_;
};

}  // namespace pyhip_aot::tools
