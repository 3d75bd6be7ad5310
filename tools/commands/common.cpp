#include "tools/commands/common.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "tools/support/installation.h"

namespace pyhip_aot::tools {

std::vector<runtime::Section> chosen_sections(const PackagePointer& package,
                                              const Options& options) {
  std::vector<std::string> targets;
  targets.reserve(options.targets.size());
  for (const std::string& target : options.targets)
    targets.emplace_back(package->target_for(target));
  std::vector<runtime::Section> sections;
  for (const format::SectionEntry* entry : package->entries()) {
    if ((targets.empty() || contains(targets, runtime::view(entry->target()))) &&
        (options.ops.empty() || contains(options.ops, runtime::view(entry->op())))) {
      sections.emplace_back(package, *entry);
    }
  }
  for (const std::string& op : options.ops) {
    if (std::ranges::any_of(sections, [&](const runtime::Section& s) { return s.op() == op; }))
      continue;
    if (package->entries().size() == 0) refuse("{} is empty", package->name());
    package->entry(targets.empty() ? package->entries().Get(0)->target()->str() : targets[0], op);
  }
  return sections;
}

std::unique_ptr<runtime::Device> open_device(const PackagePointer& package,
                                             const std::string& device, const Options& options) {
  std::vector<const char*> banned;
  banned.reserve(options.banned.size());
  for (const std::string& name : options.banned) banned.push_back(name.c_str());
  pyhip_aot_device_options controls = PYHIP_AOT_DEVICE_OPTIONS_INIT;
  controls.max_cus = options.cus;
  controls.force_general = options.force_general ? 1 : 0;
  controls.max_workspace_bytes = options.max_workspace;
  controls.banned = banned.data();
  controls.banned_count = banned.size();
  return std::make_unique<runtime::Device>(package, runtime::open_driver(device), controls);
}

std::unique_ptr<runtime::Device> open_stand_in(const PackagePointer& package,
                                               const DeviceDescription& device, Options options) {
  if (device.info.cus > 0 && (options.cus == 0 || options.cus > device.info.cus))
    options.cus = device.info.cus;
  return open_device(package, "target:" + device.info.target_id, options);
}

runtime::Problem parse_problem(const runtime::ProblemType& type,
                               const std::vector<std::string>& words) {
  try {
    return type.parse(join({words.begin() + 1, words.end()}, " "));
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

std::vector<std::string> chosen_ops(const Options& options, const std::vector<std::string>& all) {
  if (options.words.empty()) return options.ops.empty() ? all : options.ops;
  const std::string& op = options.words[0];
  if (op.find('=') != op.npos)
    throw UsageError(
        sprint("a problem starts with its op, as in: gemm {}", join(options.words, " ")));
  if (!options.ops.empty() && !contains(options.ops, op)) {
    const bool is_only_a_name = options.words.size() == 1;
    throw UsageError(sprint("the problem is for {}, but --op says {}{}", op, join(options.ops),
                            is_only_a_name ? "; separate several ops with commas" : ""));
  }
  return {op};
}

std::vector<std::string> ops_for(const runtime::Package& package, std::string_view target) {
  std::vector<std::string> ops;
  for (const format::SectionEntry* entry : package.entries()) {
    if (runtime::view(entry->target()) == target) ops.push_back(entry->op()->str());
  }
  return ops;
}

std::string_view name_of(pyhip_aot_match match) {
  static constexpr std::array<std::string_view, 4> kNames = {"exact", "nearest", "general",
                                                             "named"};
  return kNames.at(match);
}

fs::path tuning_db(const Options& options) {
  if (!options.db.empty()) return options.db;
  if (fs::is_directory("tuning_db") || fs::is_symlink("tuning_db")) return "tuning_db";
  static std::once_flag once;
  std::call_once(once, [] {
    print_note(sprint("there is no tuning_db here and no --db, so the stock tables in {} are used",
                      installation::tuning_db().string()));
  });
  return installation::tuning_db();
}

fs::path writable_tuning_db(const Options& options) {
  return options.db.empty() ? "tuning_db" : options.db;
}

Catalog open_catalog(const Options& options) {
  return Catalog({options.templates.begin(), options.templates.end()});
}

BuildSettings build_settings(const Options& options, const fs::path& default_work_dir) {
  if (!options.compiler.empty() && options.compiler != "offline" && options.compiler != "rtc") {
    throw UsageError(sprint("--compiler is offline or rtc, not {}", options.compiler));
  }
  return {fs::absolute(options.work_dir.empty() ? default_work_dir : fs::path(options.work_dir)),
          {options.clang, options.nvcc, options.python, options.launcher, options.hipcc,
           options.compiler == "rtc"},
          options.jobs};
}

BuildSettings cached_build_settings(const Options& options, const fs::path& db,
                                    const std::string& purpose) {
  return build_settings(options, options.work_dir.empty() ? cache_folder(db, purpose) : fs::path());
}

LabSettings lab_settings(const Options& options, const DeviceDescription& device) {
  return {device.name,
          {options.references.begin(), options.references.end()},
          options.cus,
          options.timeout_seconds};
}

Clock::time_point deadline_after(const std::string& budget) {
  if (budget.empty()) return Clock::time_point::max();
  static const std::map<std::string, double> kUnits = {
      {"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const size_t digits = std::min(budget.find_first_not_of("0123456789."), budget.size());
  const auto unit = kUnits.find(budget.substr(digits));
  const double seconds =
      unit != kUnits.end() ? parse_real(budget.substr(0, digits)).value_or(0) * unit->second : 0;
  if (seconds <= 0 || seconds > 1e9)
    throw UsageError(sprint("--budget {} is not a time such as 90s, 10m or 2h", budget));
  return Clock::now() +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

Target target_of(const std::string& device, const std::string& target_id, const Options& options,
                 const Catalog& catalog) {
  for (const Target& target : catalog.targets()) {
    if (!runtime::target_serves(target.name, target_id)) continue;
    if (options.targets.empty() || contains(options.targets, target.name)) return target;
    throw UsageError(sprint("{} is {}, not {}", device, target.name, join(options.targets)));
  }
  refuse("{} is a {}, which is not a target (they are {})", device, target_id,
         names_of(catalog.targets()));
}

std::string parameters_text(const Config& config) {
  std::vector<std::string> words;
  for (const auto& [name, value] : config.variant->spell_parameters(config.parameters))
    words.push_back(sprint("{}={}", name, value));
  return join(words, " ");
}

}  // namespace pyhip_aot::tools
