// How each module of a checkpoint is quantised.
#pragma once

#include "tools/model/json.h"
#include "tools/model/model.h"
#include "tools/model/module_patterns.h"

namespace pyhip_aot::tools {

class Quantisation {
 public:
  Quantisation() = default;
  // From a quantization_config, or the "quantization" of ModelOpt's hf_quant_config.json.
  explicit Quantisation(const ConfigJson& config);

  // Every module that is not left alone gets `scheme`, whatever the file says of it.
  void overrule(const Scheme& scheme);

  // Routers and the output head are quantised only where the file singles them out.
  Scheme scheme_of(const std::string& module, bool is_quantised_by_default) const;

  bool has_fp8_cache() const { return has_fp8_cache_; }

 private:
  struct Group {
    ModulePatterns targets;
    Scheme scheme;
  };

  void read_groups(const ConfigJson& groups);
  void add_group(const std::vector<std::string>& targets, const Scheme& scheme);

  ModulePatterns left_alone_;
  std::vector<Group> groups_;
  Scheme rest_;
  bool has_fp8_cache_ = false;
};

}  // namespace pyhip_aot::tools
