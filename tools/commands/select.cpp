// `select`: which kernel the runtime would pick, with no device.
#include "tools/commands/common.h"

namespace pyhip_aot::tools {
namespace {

struct SelectOptions : Options {
  bool explain = false;
};

Listing explain(const runtime::Op& op, const runtime::Problem& problem) {
  const format::Index& index = op.section().index();
  const uint32_t dims = op.type().dim_count();
  runtime::Explanation explanation;
  op.selector().choose(runtime::ResolvedProblem(op.type(), problem.values), &explanation);
  Listing listing = {{"row", "source", "distance", "config", "predicted_us", "outcome"}};
  for (const runtime::Considered& candidate : explanation) {
    std::vector<Cell> cells = {"general entry", {}, {}};
    if (candidate.row.row != runtime::kNoRow) {
      const std::span key(index.row_keys()->data() + (size_t{candidate.row.row} * (dims + 1)),
                          dims + 1);
      cells = {sprint("{} cus={}", op.type().to_text(key, dims), key.back()),
               name_of(index.rows()->Get(candidate.row.row)->source()),
               static_cast<double>(candidate.row.distance) / runtime::kDoubling};
    }
    cells.emplace_back(runtime::view(index.configs()->Get(candidate.row.config)->name()));
    cells.emplace_back(candidate.predicted_ns / 1000.0);
    cells.emplace_back(candidate.lost_because.empty() ? "chosen" : candidate.lost_because);
    listing.rows.push_back(std::move(cells));
  }
  return listing;
}

// As a table's row would name them.
void add_parameters(const runtime::Op& op, const pyhip_aot_selection& selection, Report& report) {
  const format::Index& index = op.section().index();
  const format::Config& config = *index.configs()->Get(op.section().find_config(selection.config));
  const format::Variant& variant = *index.variants()->Get(config.variant());
  std::vector<std::string> parameters;
  parameters.reserve(variant.parameters()->size());
  for (uint32_t i = 0; i < variant.parameters()->size(); ++i) {
    parameters.push_back(sprint("{}={}", runtime::view(variant.parameters()->Get(i)),
                                runtime::spell(config.parameters()->Get(i), *index.signature())));
  }
  report.add("variant", runtime::view(variant.name())).add("parameters", parameters);
}

bool select_command(const SelectOptions& options) {
  if (options.targets.size() != 1) throw UsageError("select takes one --target");
  const auto device =
      open_device(runtime::Package::open(options.package), "target:" + options.targets[0], options);
  runtime::Op& op = device->op(chosen_ops(options, {}).at(0));
  const runtime::Problem problem = parse_problem(op.type(), options.words);
  pyhip_aot_selection selection;
  op.select(problem, selection);

  Report report;
  report.add("kernel", selection.kernel)
      .add("config", selection.config)
      .add("match", name_of(selection.match));
  report.add("source", *selection.source != '\0' ? Cell(selection.source) : Cell());
  report.add("workspace_bytes", selection.workspace_bytes)
      .add("target", device->target())
      .add("cus", device->cus());
  add_parameters(op, selection, report);
  if (options.explain) {
    report.add(
        "rule",
        sprint("the exact row; else the fastest by the cost model of the {} nearest configurations "
               "({} if that one is slow or does not fit) with the same options, within {} "
               "doublings, and then of the general entries too; else a general entry",
               runtime::Neighbours::kFew, runtime::Neighbours::kMany,
               runtime::kNearEnough / runtime::kDoubling));
    report.add("considered", explain(op, problem));
  }
  print_line(report.render(options.format));
  return true;
}

}  // namespace

void add_select_command(CommandLine& line) {
  auto select = line.add("select", select_command, "Show which kernel a problem would get");
  select.package().problem().required().targets().required().controls().format();
  select.add("--explain", select.own.explain, "Show the rows considered, and why each lost");
}

}  // namespace pyhip_aot::tools
