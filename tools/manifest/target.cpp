#include "tools/manifest/target.h"

#include <algorithm>

#include "stock_targets.h"
#include "tools/manifest/toml_table.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

Target read_target(const TomlEntry& entry, const std::vector<Target>& known) {
  const TomlRecord record(
      entry.value, {"like", "toolchain", "oldest_compiler", "family", "device", "cus", "facts"});
  const Target* model = find_named(known, record.string("like", entry.name));
  if (model == nullptr && record.find("like") != nullptr)
    record.at("like").refuse("this names no target above it");
  const auto says = [&](std::string_view key) { return !model || record.find(key) != nullptr; };

  Target target = model != nullptr ? *model : Target{};
  target.name = target.architecture = entry.name;
  if (says("toolchain")) {
    const std::string& name = record.at("toolchain").string();
    if (name != "amd" && name != "nvidia") entry.value.refuse("toolchain is amd or nvidia");
    target.toolchain = name == "amd" ? Toolchain::kAmd : Toolchain::kNvidia;
  }
  if (says("oldest_compiler")) {
    const std::vector<TomlValue>& version = record.at("oldest_compiler").array();
    if (version.size() != 2) entry.value.refuse("oldest_compiler is [major, minor]");
    target.oldest_compiler = (version[0].integer() * 100) + version[1].integer();
  }
  if (says("family")) target.family = record.at("family").name();
  if (says("device")) target.device = record.at("device").string();
  if (says("cus")) target.cus = record.at("cus").integer();
  for (const auto& [name, value] : record.table("facts")) target.facts[name] = value.integer();
  for (const char* name : kCapabilities) target.facts.try_emplace(name);
  target.facts.try_emplace("shared_reserved");
  return target;
}

}  // namespace

int64_t Target::fact(const std::string& fact_name) const {
  const auto found = facts.find(fact_name);
  return found != facts.end() ? found->second : 0;
}

bool Target::is_among(const std::vector<std::string>& names) const {
  const auto is = [&](const std::string& word) {
    return word == architecture || word == family ||
           (contains(kCapabilities, word) && fact(word) != 0);
  };
  return names.empty() || std::ranges::any_of(names, [&](const std::string& words) {
           return std::ranges::all_of(split(words, " "), is);
         });
}

std::vector<Target> read_targets(std::span<const fs::path> folders) {
  std::vector<Target> targets;
  for (size_t i = folders.size(); i-- > 0;) {
    const fs::path file = folders[i] / "prelude/targets.toml";
    if (!fs::exists(file)) continue;
    const TomlValue document = parse_toml(read_toml_text(file), file);
    for (const TomlEntry& entry : document.table()) {
      Target target = read_target(entry, targets);
      Target* known = find_named(targets, entry.name);
      (known != nullptr ? *known : targets.emplace_back()) = std::move(target);
    }
  }
  return targets;
}

const Target* find_stock_target(std::string_view name) {
  static const std::vector<Target> kTargets = [] {
    std::vector<Target> targets;
    for (const runtime::StockTarget& stock : runtime::kStockTargets) {
      Target& target = targets.emplace_back();
      target.name = target.architecture = stock.name;
      target.family = stock.family;
      target.toolchain = stock.family == "nvidia" ? Toolchain::kNvidia : Toolchain::kAmd;
      for (const char* fact : kCapabilities) target.facts[fact] = stock.fact(fact);
    }
    return targets;
  }();
  return find_named(kTargets, name);
}

std::string_view architecture_of(std::string_view target) {
  constexpr std::string_view kSimulatorPrefix = "sim-";
  return target.substr(target.starts_with(kSimulatorPrefix) ? kSimulatorPrefix.size() : 0);
}

}  // namespace pyhip_aot::tools
