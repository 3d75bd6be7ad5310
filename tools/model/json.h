// JSON as Python writes it and people edit it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace pyhip_aot::tools {

using ConfigJson = nlohmann::json;
using ConfigKeys = std::initializer_list<const char*>;

// `name` is the file, as messages show it.
ConfigJson parse_config_json(const std::string& text, const std::string& name);

// The value of the first of `keys` that is there and not null, or else null.
const ConfigJson& first_of(const ConfigJson& object, ConfigKeys keys);

// The same in lower case if it is a string, and otherwise empty.
std::string word_at(const ConfigJson& object, ConfigKeys keys);

// The keys that are not null and that no glob matches, alone or as key=value.
std::vector<std::string> unknown_keys(const ConfigJson& object,
                                      const std::vector<std::string>& globs);

}  // namespace pyhip_aot::tools
