// The targets and ops that a set of template folders defines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/manifest/manifest.h"

namespace pyhip_aot::tools {

enum class Toolchain : uint8_t { kAmd, kNvidia, kSimulator };

struct Target {
  std::string name;          // "gfx950", or "sim-gfx950"
  std::string architecture;  // "gfx950" for both
  Toolchain toolchain;
  std::string family;
  std::string device;
  int64_t cus;
  std::string fp8;          // the kind that its FP8 ops take
  int64_t oldest_compiler;  // major * 100 + minor
  std::map<std::string, int64_t> facts;

  bool can_be_simulated() const { return toolchain == Toolchain::kAmd || name == "sm_90a"; }

  // Whether a manifest's `targets` list takes this one in.
  bool is_among(const std::vector<std::string>& targets_or_families) const;
};

// From the descriptions that this program was built with. Null for any other name.
const Target* find_stock_target(std::string_view name);

std::string_view architecture_of(std::string_view target);  // the name without "sim-"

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
