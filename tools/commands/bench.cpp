// `bench`: checks, then times with cold caches, one problem or every row of a package.
#include "tools/check/test_cases.h"
#include "tools/check/throughput.h"
#include "tools/check/trial.h"
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

constexpr int kReplays = 9;

std::vector<runtime::Problem> problems_for(const runtime::Op& op, const Options& options) {
  if (options.words.size() > 1) return {parse_problem(op.type(), options.words)};
  std::vector<runtime::Problem> problems;
  for (const TableRow& row : rows_of(op)) {
    if (options.config.empty() ||
        op.section().find_config(options.config) == static_cast<int>(row.config)) {
      problems.push_back(row.problem);
    }
  }
  return problems;
}

bool bench_command(const Options& options) {
  const PackagePointer package = runtime::Package::open(options.package);
  const DeviceDescription description = choose_device(options.device, *package);
  if (is_simulator(description.name)) refuse("the simulator yields no timings; run bench on a GPU");
  const auto device = open_stand_in(package, description, options);
  Lab lab(package, lab_settings(options, description));
  Listing listing = {{"op", "problem", "config", "match", "us", "tflops", "gbps", "failure"}};
  bool all_passed = true;
  for (const std::string& name : chosen_ops(options, ops_for(*package, device->target()))) {
    runtime::Op& op = device->op(name);
    for (const runtime::Problem& problem : problems_for(op, options)) {
      const pyhip_aot_selection selection = select_on(op, problem, options.config);
      const Experiment experiment = {name, problem_text(op, problem), {}};
      Finding finding = lab.check(experiment, selection.config);
      if (finding.passed()) finding = lab.time(experiment, selection.config, kReplays);
      std::vector<Cell>& cells = listing.rows.emplace_back(
          std::vector<Cell>{name, experiment.problem, selection.config, name_of(selection.match)});
      if (finding.passed()) {
        const Throughput rates =
            throughput(runtime::ResolvedProblem(op.type(), problem.values), finding.us);
        cells.insert(cells.end(), {finding.us, rates.tflops, rates.gbps, Cell()});
      } else {
        cells.insert(cells.end(), {Cell(), Cell(), Cell(), finding.detail});
        all_passed = false;
      }
    }
  }
  if (listing.rows.empty()) refuse("no row of {} matches; name a problem to time", options.package);
  print_line(
      Report().add("device", description.info.name).add("results", listing).render(options.format));
  return all_passed;
}

}  // namespace

void add_bench_command(CommandLine& line) {
  auto bench = line.add("bench", bench_command, "Time a problem, or every row, with cold caches");
  bench.package().problem().ops().config().controls().lab().format();
}

}  // namespace pyhip_aot::tools
