#include "tools/model/json.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "tools/support/json_depth.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

ConfigJson parse_config_json(const std::string& text, const std::string& name) {
  constexpr size_t kMaxJsonBytes = size_t{16} << 20;
  if (text.size() > kMaxJsonBytes)
    refuse("{} is larger than the limit of {} MiB for JSON", name, kMaxJsonBytes >> 20);
  // Python writes Infinity and NaN, which JSON lacks. None of the values read here can be either.
  std::string strict;
  for (std::string_view rest = text; !rest.empty();) {
    constexpr std::array<std::string_view, 3> kWords = {"-Infinity", "Infinity", "NaN"};
    const auto* word = std::ranges::find_if(kWords, [&](auto w) { return rest.starts_with(w); });
    const std::string_view plain = rest.substr(0, rest.find_first_of("-IN", 1));
    strict += word != kWords.end() ? "null" : plain;
    rest.remove_prefix(word != kWords.end() ? word->size() : plain.size());
  }
  if (JsonDepthGauge::is_too_deep(strict, ConfigJson::input_format_t::json))
    refuse("{} nests more than {} deep", name, kMaxJsonDepth);
  try {
    return ConfigJson::parse(strict, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const ConfigJson::exception& error) {
    const std::string_view message = error.what();
    refuse("{} is not valid JSON: {}", name, message.substr(message.find(']') + 2));
  }
}

const ConfigJson& first_of(const ConfigJson& object, ConfigKeys keys) {
  static const ConfigJson kAbsent;
  for (const char* key : keys) {
    if (object.contains(key) && !object[key].is_null()) return object[key];
  }
  return kAbsent;
}

std::string word_at(const ConfigJson& object, ConfigKeys keys) {
  const ConfigJson& value = first_of(object, keys);
  return value.is_string() ? lower(value.get<std::string>()) : "";
}

std::vector<std::string> unknown_keys(const ConfigJson& object,
                                      const std::vector<std::string>& globs) {
  std::vector<std::string> unknown;
  for (const auto& item : object.items()) {
    const ConfigJson& value = item.value();
    const std::string setting =
        sprint("{}={}", item.key(), value.is_string() ? value.get<std::string>() : value.dump());
    const auto matches = [&](const std::string& glob) {
      const bool has_value = glob.find('=') != std::string::npos;
      return fnmatch(glob.c_str(), (has_value ? setting : item.key()).c_str(), 0) == 0;
    };
    if (!value.is_null() && std::ranges::none_of(globs, matches)) unknown.push_back(item.key());
  }
  return unknown;
}

}  // namespace pyhip_aot::tools
