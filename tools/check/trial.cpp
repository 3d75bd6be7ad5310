#include "tools/check/trial.h"

#include "stock_targets.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {

pyhip_aot_selection select_on(runtime::Op& op, const runtime::Problem& problem,
                              const std::string& config) {
  pyhip_aot_selection selection;
  if (config.empty()) {
    op.select(problem, selection);
  } else {
    op.select_config(problem, config, selection);
  }
  return selection;
}

Trial::Trial(Workbench& bench, runtime::Op& op, const runtime::Problem& problem,
             const std::vector<fs::path>& references, Inputs inputs)
    : op_(op),
      problem_(problem),
      resolved_(op.type(), problem.values),
      reference_(references, resolved_, inputs),
      device_(bench, resolved_, reference_.tensors()) {
  const runtime::StockTarget* target = runtime::find_stock_target(op.section().target());
  bool is_sampled = false;
  for (size_t i = 0; i < reference_.tensors().size(); ++i) {
    const HostTensor& tensor = reference_.tensors()[i];
    if (tensor.access == format::Access::In || tensor.elements == 0) continue;
    Expectation expectation = reference_.expect(tensor);
    if (expectation.tolerance.reviewed != 0) {
      reviewed_.push_back(i);
      continue;
    }
    expectation.sums_are_inexact = target != nullptr && target->fact("inexact_sums") != 0;
    is_sampled |= std::ssize(expectation.elements) < tensor.elements;
    outputs_.push_back({i, std::move(expectation)});
  }
  if (is_sampled) make_baselines();
}

void Trial::make_baselines() {
  const runtime::Controls controls = {
      .cus = op_.selector().cus(), .force_general = true, .banned = {}};
  const runtime::Choice general = runtime::Selector(op_.section(), controls).choose(resolved_);
  const std::string name = op_.section().index().configs()->Get(general.config)->name()->str();
  const Verdict verdict = check(select(name));
  if (!verdict.fault.empty())
    refuse("{}, which the others are compared with, is wrong: {}", name, verdict.fault);
  for (Output& output : outputs_) device_.download(output.tensor, output.baseline);
}

std::string Trial::review() const {
  if (reviewed_.empty()) return "";
  const std::vector<HostTensor>& tensors = reference_.tensors();
  std::vector<std::string> results(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].access != format::Access::In) device_.download(i, results[i]);
  }
  for (const size_t i : reviewed_) {
    if (std::string fault = reference_.review(tensors[i], results); !fault.empty()) return fault;
  }
  return "";
}

Verdict Trial::check(const pyhip_aot_selection& selection) {
  device_.run(selection);
  Verdict worst;
  for (const Output& output : outputs_) {
    const HostTensor& tensor = reference_.tensors()[output.tensor];
    device_.download(output.tensor, downloaded_);
    Verdict verdict = compare_with_reference(tensor, downloaded_, output.expectation);
    if (verdict.fault.empty() && !output.baseline.empty()) {
      verdict.fault =
          compare_with_baseline(tensor, downloaded_, output.baseline, output.expectation).fault;
    }
    if (!verdict.fault.empty()) return verdict;
    worst.error = std::max(worst.error, verdict.error);
  }
  worst.fault = review();
  if (const std::string stray = device_.find_stray_write(); !stray.empty()) {
    worst.fault = "it wrote outside " + stray;
  }
  return worst;
}

}  // namespace pyhip_aot::tools
