// A family of models, as models/*.toml describes it. docs/models.md has the format.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/manifest/manifest.h"
#include "tools/manifest/toml_table.h"

namespace pyhip_aot::tools {

// A key of config.json.
struct FamilyKey {
  enum class Form : uint8_t { kValue, kLayerNumbers, kLength };

  TomlValue fallback;             // a number, a truth or an expression
  std::vector<std::string> from;  // its spellings, best first; "a/b" is b inside a
  Form form = Form::kValue;
  std::map<char, std::string> letters;  // where a string has a letter for each layer
  bool is_needed = false;               // the default says nothing of a model that is only alike
};

// Expressions and words under fixed names: a product, a norm or a gap.
using FamilyPart = std::map<std::string, Expression>;

struct Family {
  std::string name;
  bool generates = false;          // which a family that is like it does not inherit
  std::vector<std::string> inert;  // keys that change nothing, as unknown_keys takes them
  std::map<std::string, FamilyKey> keys;
  std::map<std::string, Expression> traits;
  std::map<std::string, std::vector<std::string>> modules;
  std::map<std::string, FamilyPart> products;
  std::map<std::string, FamilyPart> norms;
  std::map<std::string, FamilyPart> gaps;
};

class Families {
 public:
  explicit Families(const fs::path& folder);

  bool has(const std::string& model_type) const { return by_type_.contains(model_type); }
  Family at(const std::string& model_type) const;
  std::vector<std::string> names() const;

 private:
  Family resolve(const std::string& name, int depth) const;

  std::map<std::string, TomlValue> entries_;
  std::map<std::string, std::string> by_type_;
};

}  // namespace pyhip_aot::tools
