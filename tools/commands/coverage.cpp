// `coverage`: how a package would serve the shapes in a user's files.
#include <array>

#include "tools/check/test_cases.h"
#include "tools/commands/shapes.h"

namespace pyhip_aot::tools {
namespace {

struct CoverageOptions : ShapeOptions {
  std::string required;
};

pyhip_aot_match worst_allowed(const std::string& required) {
  for (const pyhip_aot_match match :
       {PYHIP_AOT_MATCH_EXACT, PYHIP_AOT_MATCH_NEAREST, PYHIP_AOT_MATCH_GENERAL}) {
    if (name_of(match) == required) return match;
  }
  if (!required.empty()) throw UsageError("--require is exact, nearest or general");
  return PYHIP_AOT_MATCH_NAMED;
}

bool coverage_command(const CoverageOptions& options) {
  const pyhip_aot_match worst = worst_allowed(options.required);
  PackageDemand demands(runtime::Package::open(options.package), options);
  const bool has_shapes = !demands.list().served().empty() || demands.list().unserved_count() > 0;
  if (!options.required.empty() && !has_shapes)
    refuse("there are no shapes in {}, so --require has nothing to check", join(options.words));
  Listing shapes = {{"target", "cus", "op", "problem", "match", "source", "config"}};
  std::set<std::tuple<std::string, int64_t, std::string, std::string>> seen;
  std::array<int64_t, PYHIP_AOT_MATCH_NAMED> counts = {};
  bool is_good_enough = options.required.empty() || demands.list().unserved_count() == 0;
  for (const Demand& demand : demands.list().served()) {
    runtime::Op& op = demands.op_for(demand);
    const std::string problem = problem_text(op, demand.problem);
    if (!seen.emplace(demand.target, op.selector().cus(), demand.op, problem).second) continue;
    pyhip_aot_selection selection;
    op.select(demand.problem, selection);
    shapes.rows.push_back({demand.target, op.selector().cus(), demand.op, problem,
                           name_of(selection.match), selection.source, selection.config});
    ++counts.at(selection.match);
    is_good_enough &= selection.match <= worst;
  }
  Report report;
  report.add("shapes", shapes);
  demands.list().add_to(report);
  for (size_t match = 0; match < counts.size(); ++match) {
    report.add(std::string(name_of(static_cast<pyhip_aot_match>(match))), counts[match]);
  }
  print_line(report.add("not_served", demands.list().unserved_count()).render(options.format));
  return is_good_enough;
}

}  // namespace

void add_coverage_command(CommandLine& line) {
  auto coverage = line.add("coverage", coverage_command,
                           "Say which of your shapes are exact, nearest or general");
  coverage.package()
      .add("FILE", coverage.own.words, "Files as for `db import`, and key=value")
      .required();
  coverage.targets().ops().controls().format();
  add_model_flags(coverage, coverage.own);
  coverage.add("--require", coverage.own.required,
               "Exit with 1 unless all are at least exact, nearest or general");
}

}  // namespace pyhip_aot::tools
