#include "tools/commands/test_run.h"

#include <regex>

#include "tools/check/test_cases.h"
#include "tools/check/trial.h"

namespace pyhip_aot::tools {
namespace {

using Cases = std::map<std::string, std::set<uint32_t>>;

Cases cases_for(runtime::Op& op, const Options& options, bool is_simulated) {
  if (options.words.size() > 1) {
    const runtime::Problem problem = parse_problem(op.type(), options.words);
    const uint32_t config = op.section().find_config(select_on(op, problem, options.config).config);
    return {{problem_text(op, problem), {config}}};
  }
  Cases cases = choose_test_cases(op, is_simulated);
  if (options.config.empty()) return cases;
  const int wanted = op.section().find_config(options.config);
  for (auto& [problem, configs] : cases)
    std::erase_if(configs, [&](int config) { return config != wanted; });
  return cases;
}

// An error's message may name a file.
std::string without_folders(const std::string& text) {
  return std::regex_replace(text, std::regex("[^ :'\"(]*/[^ :'\"]*/"), "");
}

}  // namespace

TestRun::TestRun(const PackagePointer& package, const Options& options,
                 const DeviceDescription& device)
    : options_(options), device_(device), package_(package->name()) {
  const auto selector = open_stand_in(package, device, options);
  Lab lab(package, lab_settings(options, device));
  for (const std::string& op : chosen_ops(options, ops_for(*package, selector->target())))
    test(lab, selector->op(op));
  if (results_.empty()) {
    refuse("nothing was tested{}; `pyhip-aot list --configs` shows the configurations",
           options_.config.empty() ? ""
                                   : ": no problem fits a configuration named " + options_.config);
  }
}

void TestRun::test(Lab& lab, runtime::Op& op) {
  const format::Index& index = op.section().index();
  std::vector<bool> was_run(index.configs()->size());
  const size_t results_before = results_.size();
  for (const auto& [problem, configs] : cases_for(op, options_, is_simulator(device_.name))) {
    for (const bool exact : {false, true}) {
      for (const uint32_t config : configs) {
        check(lab, {op.type().op(), problem, {.exact = exact}}, index, config);
        was_run[config] = true;
      }
    }
  }
  if (results_.size() > results_before) {
    print_note(sprint("{} on {}: {} of {}", op.type().op(), device_.name,
                      counted(static_cast<int64_t>(results_.size() - results_before), "check"),
                      counted(std::ranges::count(was_run, true), "configuration")));
  }
  for (uint32_t config = 0;
       options_.words.size() <= 1 && options_.config.empty() && config < was_run.size(); ++config) {
    if (!was_run[config]) untested_.push_back(index.configs()->Get(config)->name()->str());
  }
}

void TestRun::check(Lab& lab, const Experiment& experiment, const format::Index& index,
                    uint32_t config_number) {
  const format::Config& config = *index.configs()->Get(config_number);
  Finding finding = {Finding::Outcome::kFaulted, "", config.name()->str()};
  try {
    finding = lab.check(experiment, finding.config);
    if (!finding.passed())
      to_ban_.insert(index.kernels()->Get(config.main_kernel())->name()->str());
  } catch (const Error& error) {
    // With one problem, or before anything has worked, the reason is all that there is to say.
    if (options_.words.size() > 1 || results_.empty()) throw;
    finding.detail = error.what();
  }
  if (!finding.passed()) ++failures_;
  results_.push_back({experiment, finding});
}

Report TestRun::report(bool lists_passes) const {
  Listing listing = {{"op", "problem", "inputs", "config", "outcome", "error", "detail"}};
  std::set<std::string> counters;
  for (const Result& result : results_) {
    for (const auto& [name, value] : result.finding.counters) {
      if (options_.format == Format::kJson) counters.insert(name);
    }
  }
  listing.columns.insert(listing.columns.end(), counters.begin(), counters.end());
  for (const auto& [experiment, finding] : results_) {
    if (finding.passed() && !lists_passes) continue;
    listing.rows.push_back(
        {experiment.op, experiment.problem, experiment.inputs.exact ? "integers" : "normal",
         finding.config, name_of(finding.outcome), finding.error, without_folders(finding.detail)});
    for (const std::string& name : counters) {
      listing.rows.back().push_back(
          finding.counters.contains(name) ? Cell(finding.counters.at(name)) : Cell());
    }
  }
  Report report;
  report.add("package", package_.filename().string()).add("pyhip_aot", pyhip_aot_version());
  report.add("device", device_.name).add("device_name", device_.info.name);
  report.add("target", device_.info.target_id).add("driver", device_.info.driver);
  report.add("results", listing)
      .add("not_run", untested_)
      .add("ban", std::vector(to_ban_.begin(), to_ban_.end()));
  report.add("passed", std::ssize(results_) - failures_).add("failed", failures_);
  return report;
}

}  // namespace pyhip_aot::tools
