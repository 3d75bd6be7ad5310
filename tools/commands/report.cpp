// `report`: checks, compares and tunes on a GPU, and writes one file for `db import`.
#include <list>

#include "tools/check/trial.h"
#include "tools/commands/test_run.h"
#include "tools/model/json.h"
#include "tools/support/installation.h"
#include "tools/tune/tuner.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kComparedReplays = 9;
constexpr size_t kCandidates = 16;  // few, so that a short budget reaches many rows

struct ReportOptions : Options {
  std::string budget = "20m";
};

// Ours on each problem that an installed peer could run.
Listing compare_with_peers(const PackagePointer& package, const ReportOptions& options,
                           const DeviceDescription& device, const Target& target,
                           const fs::path& folder) {
  Listing listing = {{"op", "problem", "config", "us", "peer", "peer_us"}};
  const auto selector = open_stand_in(package, device, options);
  const fs::path times = folder / "peers.json";
  const std::string python =
      options.python.empty() ? environment("PYHIP_AOT_PYTHON") : options.python;
  Command command = {python.empty() ? "python3" : python, installation::peer_timer(), times,
                     device.name, target.name};
  std::ranges::copy(chosen_ops(options, ops_for(*package, selector->target())),
                    std::back_inserter(command));
  write_file(times, "{}");
  if (!run(command))
    print_note("the peers were not all timed; --python names a Python with PyTorch");

  Lab lab(package, lab_settings(options, device));
  const ConfigJson found = parse_config_json(read_text_file(times), shown(times));
  for (const auto& [words, peers] : found.items()) {
    const size_t space = words.find(' ');
    const Experiment experiment = {words.substr(0, space), words.substr(space + 1), {}};
    Finding ours;
    try {
      ours = lab.check(experiment, "");
      if (ours.passed()) ours = lab.time(experiment, "", kComparedReplays);
    } catch (const Error& error) {
      print_note(sprint("{}: {}", words, error.what()));  // such as a package for one model
    }
    for (const auto& [peer, us] : peers.items()) {
      listing.rows.push_back({experiment.op, experiment.problem, ours.config,
                              ours.passed() ? Cell(ours.us) : Cell(), peer, us.get<double>()});
    }
  }
  return listing;
}

// The winners go to tables of the report's own, from which a later report goes on.
Listing tune_rows(const ReportOptions& options, Catalog& catalog, const DeviceDescription& device,
                  const Target& target, const BuildSettings& build,
                  const std::vector<std::string>& names) {
  Listing listing = {{"op", "problem", "cus", "variant", "parameters", "us", "digest"}};
  if (!Toolchains(build.toolchains).find_compiler(target)) {
    print_note(sprint("without {}, nothing is tuned", Toolchains::compiler_needed(target)));
    return listing;
  }
  const fs::path winners = build.work_dir / "winners";
  const int cus = device.info.cus;
  std::list<CompiledOp> ops;
  std::vector<Job> jobs;
  for (const std::string& name : names) {
    if (!catalog.has_op(name)) continue;
    const CompiledOp& op = ops.emplace_back(catalog, name, target);
    std::vector<Job> own = jobs_in_table(op, winners, cus);
    for (const Job& job : jobs_in_table(op, tuning_db(options), cus)) {
      const auto has_key = [&](const Job& other) { return other.row.key == job.row.key; };
      if (std::ranges::none_of(own, has_key)) own.push_back(job);
    }
    std::ranges::copy(own, std::back_inserter(jobs));
  }
  Tuner tuner(catalog, {winners, build, lab_settings(options, device), device.info.name, cus,
                        kCandidates, false, deadline_after(options.budget)});
  tuner.drop_up_to_date(jobs);
  tuner.tune(std::move(jobs));
  for (const CompiledOp& op : ops) {
    for (const Job& job : jobs_in_table(op, winners, cus)) {
      const Row& row = job.row;
      if (row.source != format::Source::Measured || row.device != device.info.name) continue;
      listing.rows.push_back({op.name(), op.to_text(row.key), row.cus, row.variant,
                              parameters_text(configure_row(row, op)), row.us, row.digest});
    }
  }
  return listing;
}

bool report_command(const ReportOptions& options) {
  deadline_after(options.budget);  // refuses a bad one before the long wait
  const PackagePointer package = runtime::Package::open(options.package);
  const DeviceDescription device = choose_device(options.device, *package);
  if (is_simulator(device.name)) refuse("a report needs a GPU; `test` runs in the simulator");
  Catalog catalog = open_catalog(options);
  const Target target = target_of(device.name, device.info.target_id, options, catalog);
  const BuildSettings build = cached_build_settings(options, tuning_db(options), "report");

  // Each part is saved as it ends, since the next may take the machine down.
  const TestRun checks(package, options, device);
  Report report = checks.report(/*lists_passes=*/false);
  const auto save = [&] { write_file(options.output, report.render(Format::kJson) + "\n"); };
  save();
  report.add("peers", compare_with_peers(package, options, device, target, build.work_dir));
  save();
  print_line(report.render(Format::kTable));
  const Listing tuned = tune_rows(options, catalog, device, target, build,
                                  chosen_ops(options, ops_for(*package, target.name)));
  report.add("tuned", tuned);
  save();
  print_line(sprint("{} holds this and {}; `pyhip-aot db import` takes it", options.output,
                    counted(std::ssize(tuned.rows), "tuned row")));
  return checks.passed();
}

}  // namespace

void add_report_command(CommandLine& line) {
  auto report = line.add("report", report_command,
                         "Check, compare and tune on this GPU, into one file to send back");
  report.package().output("The report", kJsonFile).ops().lab().sources().toolchain();
  report.add("--budget", report.own.budget, "Tune for this long [20m]");
}

}  // namespace pyhip_aot::tools
