// `test`: runs a package's kernels against their references.
#include <set>

#include "tools/check/test_cases.h"
#include "tools/check/trial.h"
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct TestOptions : Options {
  std::string report;
};

using Cases = std::map<std::string, std::set<uint32_t>>;

Cases cases_for(runtime::Op& op, const TestOptions& options, bool is_simulated) {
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

class TestRun {
 public:
  TestRun(const PackagePointer& package, const TestOptions& options,
          const DeviceDescription& device)
      : options_(options), device_(device), lab_(package, lab_settings(options, device)) {}

  void test(runtime::Op& op) {
    const format::Index& index = op.section().index();
    std::vector<bool> was_run(index.configs()->size());
    const size_t results_before = results_.size();
    for (const auto& [problem, configs] : cases_for(op, options_, is_simulator(device_.name))) {
      for (const bool exact : {false, true}) {
        for (const uint32_t config : configs) {
          check({op.type().op(), problem, {.exact = exact}}, index, config);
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
         options_.words.size() <= 1 && options_.config.empty() && config < was_run.size();
         ++config) {
      if (!was_run[config]) untested_.push_back(index.configs()->Get(config)->name()->str());
    }
  }

  bool finish(const runtime::Package& package) const {
    if (results_.empty()) {
      refuse("nothing was tested{}; `pyhip-aot list --configs` shows the configurations",
             options_.config.empty()
                 ? ""
                 : ": no problem fits a configuration named " + options_.config);
    }
    if (!options_.report.empty())
      write_file(options_.report, report(package, true).render(Format::kJson) + "\n");
    // A table of hundreds of passes would hide the failures.
    print_line(report(package, options_.format == Format::kJson || options_.words.size() > 1)
                   .render(options_.format));
    return failures_ == 0;
  }

 private:
  struct Result {
    Experiment experiment;
    Finding finding;
  };

  void check(const Experiment& experiment, const format::Index& index, uint32_t config_number) {
    const format::Config& config = *index.configs()->Get(config_number);
    Finding finding = {Finding::Outcome::kFaulted, "", config.name()->str()};
    try {
      finding = lab_.check(experiment, finding.config);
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

  Report report(const runtime::Package& package, bool lists_passes) const {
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
      listing.rows.push_back({experiment.op, experiment.problem,
                              experiment.inputs.exact ? "integers" : "normal", finding.config,
                              name_of(finding.outcome), finding.error, finding.detail});
      for (const std::string& name : counters) {
        listing.rows.back().push_back(
            finding.counters.contains(name) ? Cell(finding.counters.at(name)) : Cell());
      }
    }
    Report report;
    report.add("package", package.name()).add("pyhip_aot", pyhip_aot_version());
    report.add("device", device_.name).add("device_name", device_.info.name);
    report.add("target", device_.info.target_id).add("driver", device_.info.driver);
    report.add("results", listing)
        .add("not_run", untested_)
        .add("ban", std::vector(to_ban_.begin(), to_ban_.end()));
    report.add("passed", std::ssize(results_) - failures_).add("failed", failures_);
    return report;
  }

  const TestOptions& options_;
  const DeviceDescription& device_;
  Lab lab_;
  std::vector<Result> results_;
  std::vector<std::string> untested_;
  std::set<std::string> to_ban_;
  int64_t failures_ = 0;
};

bool test_command(const TestOptions& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  const DeviceDescription description = choose_device(options.device, *package);
  const auto device = open_stand_in(package, description, options);
  TestRun run(package, options, description);
  for (const std::string& op : chosen_ops(options, ops_for(*package, device->target())))
    run.test(device->op(op));
  return run.finish(*package);
}

}  // namespace

void add_test_command(CommandLine& line) {
  auto test = line.add("test", test_command, "Check kernels against their CPU references");
  test.package().problem().ops().config().controls().lab().format();
  test.add("--report", test.own.report, "Also write the whole result here, as JSON")
      .writes(kJsonFile);
}

}  // namespace pyhip_aot::tools
