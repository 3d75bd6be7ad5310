// What a family's keys and traits come to, for one layer of one configuration.
#pragma once

#include <set>

#include "tools/model/family.h"
#include "tools/model/json.h"
#include "tools/plan/scope.h"

namespace pyhip_aot::tools {

class LayerValues {
 public:
  // Each key that takes a size from the family's defaults is added to `defaulted`.
  LayerValues(const Family& family, const ConfigJson& config, int64_t layer,
              std::set<std::string>& defaulted);

  int64_t size(const Expression& expression);
  int64_t size(const std::string& trait) { return size(family_.traits.at(trait)); }
  int64_t positive(const std::string& trait);
  bool flag(const Expression& expression) { return value(expression) != 0; }
  bool flag(const std::string& trait) { return flag(family_.traits.at(trait)); }
  std::string word(const Expression& expression) { return graph_.spell(value(expression)); }
  std::string word(const std::string& trait) { return word(family_.traits.at(trait)); }
  double real(const std::string& key);  // as the file has it, which no expression can
  const ConfigJson& config() const { return config_; }
  std::string message(const Expression& text);  // with its {expressions} filled in

 private:
  int64_t value(const Expression& expression);
  const ConfigJson* find(const FamilyKey& key) const;
  Node read_key(const std::string& name, const FamilyKey& key);
  Node read_default(const std::string& name, const FamilyKey& key);
  Node read_scalar(const std::string& name, const FamilyKey& key, const ConfigJson& given);

  const Family& family_;
  const ConfigJson& config_;
  const ConfigJson* own_config_ = nullptr;  // what per_layer_config says of this layer
  int64_t layer_;
  std::set<std::string>& defaulted_;
  std::string fault_;  // in a key, which is the user's to mend and needs no place in our files
  Graph graph_;
  Scope scope_;
};

}  // namespace pyhip_aot::tools
