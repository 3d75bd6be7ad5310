// `tune`: measures one problem, or every row of the tables that needs it.
#include <list>

#include "tools/commands/common.h"
#include "tools/plan/kernel_budget.h"
#include "tools/table/change.h"
#include "tools/table/database.h"
#include "tools/tune/tuner.h"

namespace pyhip_aot::tools {
namespace {

struct TuneOptions : Options {
  std::string budget;
  int candidates = 0;
  bool exhaustive = false;
  bool retune = false;
  bool dry_run = false;
  uint64_t max_kernels = 0;
};

DeviceDescription device_to_tune(const TuneOptions& options, const Catalog& catalog) {
  if (options.dry_run && options.targets.size() == 1) {
    const Target target = catalog.target(options.targets[0]);
    return {"",
            {target.device, target.architecture, "",
             options.cus > 0 ? options.cus : static_cast<int>(target.cus)}};
  }
  if (is_simulator(options.device))
    refuse("the simulator yields no timings, so it cannot tune; use a GPU");
  try {
    return describe_device(options.device);
  } catch (const Error& error) {
    refuse("tune needs a GPU, since the simulator yields no timings: {}", error.what());
  }
}

Job job_for_problem(const CompiledOp& op, const TuneOptions& options,
                    const std::vector<Job>& in_table, int64_t cus) {
  const runtime::Problem problem = parse_problem(op.type(), options.words);
  for (uint32_t i = op.type().key_count(); i < op.type().field_count(); ++i) {
    if (problem.values[i] == runtime::kUndefined) continue;
    throw UsageError(
        sprint("{} is not part of a table's key; leave it out", op.type().field(i).name()->str()));
  }
  const Key key = op.key_of(problem);
  if (!op.resolve(key).has_output())
    refuse("{} has no output, so there is nothing to time", op.to_text(key));
  const auto known = std::ranges::find(in_table, key, [](const Job& job) { return job.row.key; });
  return known != in_table.end() ? *known : Job{&op, {key, cus}};
}

// JSON also spells each candidate as a row would.
Listing list_contenders(const std::vector<Job>& jobs, size_t count, Format format) {
  Listing listing = {{"op", "problem", "config", "predicted_us"}};
  if (format == Format::kJson)
    listing.columns.insert(listing.columns.end(), {"variant", "parameters"});
  for (const auto& [op, row] : jobs) {
    for (const Contender& contender : choose_contenders(*op, row, count)) {
      listing.rows.push_back({op->name(), op->to_text(row.key), contender.config.name,
                              static_cast<double>(contender.predicted_ns) / 1000});
      if (format != Format::kJson) continue;
      listing.rows.back().emplace_back(contender.config.variant->spec().name);
      listing.rows.back().emplace_back(parameters_text(contender.config));
    }
  }
  return listing;
}

bool tune_command(const TuneOptions& options) {
  const Clock::time_point deadline = deadline_after(options.budget);
  Catalog catalog = open_catalog(options);
  const DeviceDescription device = device_to_tune(options, catalog);
  const Target target = target_of(device.name, device.info.target_id, options, catalog);
  const int64_t cus = options.cus > 0 ? std::min(options.cus, device.info.cus) : device.info.cus;
  const fs::path db = options.dry_run ? tuning_db(options) : writable_tuning_db(options);
  const bool has_problem = options.words.size() > 1;
  if (!has_problem || fs::exists(db))
    require_readable_tables(catalog, db, chosen_ops(options, {}), {target.name});

  std::list<CompiledOp> ops;
  std::vector<Job> jobs;
  for (const std::string& name : chosen_ops(options, catalog.ops())) {
    const CompiledOp& op = ops.emplace_back(catalog, name, target);
    std::vector<Job> own = jobs_in_table(op, db, cus);
    if (has_problem) own = {job_for_problem(op, options, own, cus)};
    if (!own.empty() && !options.dry_run) require_tunable(db, op);
    jobs.insert(jobs.end(), own.begin(), own.end());
    if (options.max_kernels > 0) allot_kernels(op, {}, options.max_kernels);  // refuses too few now
  }
  if (jobs.empty()) {
    refuse("{} has no rows for {} to tune; add some with `pyhip-aot db import --target {}`",
           shown(db), target.name, target.name);
  }
  size_t candidates = options.candidates > 0 ? options.candidates : kDefaultCandidates;
  if (options.exhaustive) candidates = SIZE_MAX;
  if (options.dry_run) {
    print_line(list_contenders(jobs, candidates, options.format).render(options.format));
    return true;
  }

  Tuner tuner(catalog,
              {db, cached_build_settings(options, db, "tune"), lab_settings(options, device),
               device.info.name, cus, candidates, options.retune, deadline});
  if (!options.retune && !has_problem) tuner.drop_up_to_date(jobs);
  tuner.tune(std::move(jobs));
  for (const CompiledOp& op : ops) {
    if (options.max_kernels > 0) tuner.limit_kernels(op, options.max_kernels);
  }
  print_line(tuner.report().render(options.format));
  return tuner.found_a_kernel_for_all();
}

}  // namespace

void add_tune_command(CommandLine& line) {
  auto tune = line.add("tune", tune_command, "Measure the best kernel for a problem, or every row");
  TuneOptions& own = tune.own;
  tune.problem().ops().lab().cus().sources().toolchain().format();
  tune.add("--budget", own.budget, "Stop after this long, such as 90s, 10m or 2h");
  tune.add("--candidates", own.candidates,
           sprint("How many of the model's favourites to try [{}]", kDefaultCandidates));
  tune.add("--exhaustive", own.exhaustive, "Try every candidate, whatever the model predicts");
  tune.add("--max-kernels", own.max_kernels,
           "Then move rows to runners-up until a table needs no more");
  tune.add("--retune", own.retune, "Measure rows again even if they are up to date");
  tune.add("--dry-run", own.dry_run, "List the candidates and stop; with --target, needs no GPU")
      .targets();
}

}  // namespace pyhip_aot::tools
