#include "tools/import/demand.h"

#include <algorithm>

#include "runtime/package/package.h"
#include "tools/model/step.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Files say FP8 without its kind, and a target has just one.
void choose_the_legal_value(const runtime::ProblemType& type, const char* option,
                            runtime::Problem& problem) {
  const int field = type.find_field(option);
  if (field < 0 || problem.values[field] != runtime::kUndefined) return;
  std::vector<int64_t> legal;
  runtime::Problem trial = problem;
  for (const int64_t choice : *type.field(field).choices()) {
    trial.values[field] = choice;
    if (runtime::ResolvedProblem(type, trial.values).is_legal()) legal.push_back(choice);
  }
  if (legal.size() == 1) problem.values[field] = legal[0];
}

}  // namespace

DemandList::DemandList(const std::vector<ShapeFile>& files, const Hints& hints, Targets targets,
                       FindOp find_op)
    : hints_(hints), targets_(std::move(targets)), find_op_(std::move(find_op)) {
  for (const ShapeFile& file : files) {
    files_.rows.push_back({shown(file.path), file.format, file.wanted.size(),
                           file.other_lines > 0 ? Cell(file.other_lines) : Cell()});
    for (const Wanted& wanted : file.wanted) add(wanted, shown(file.path));
  }
  for (const auto& [name, is_known] : is_hint_known_) {
    if (!is_known) throw UsageError(sprint("no op that these files need has a field {}", name));
  }
}

void DemandList::note(bool is_served, const std::string& reason, const Wanted& wanted) {
  Tally& tally = notes_[{is_served, reason}];
  if (tally.rows++ == 0) tally.first = wanted.where;
  if (!is_served) ++unserved_count_;
}

const Target* DemandList::described(const std::string& target) const {
  const Target* own = find_named(targets_.described, architecture_of(target));
  return own != nullptr ? own : find_stock_target(architecture_of(target));
}

void DemandList::add(const Wanted& wanted, const std::string& file) {
  for (const std::string& name : wanted.settled) is_hint_known_[name] = true;
  const auto is_its_own = [&](const std::string& target) {
    return target == wanted.target ||
           runtime::target_serves(architecture_of(target), architecture_of(wanted.target));
  };
  std::vector<std::string> targets = targets_.chosen;
  if (targets.empty() && wanted.target.empty()) {
    targets = targets_.fallback;
    if (targets.empty()) {
      throw UsageError(
          sprint("{} does not say which GPU it is for; add --target with one or more of {}", file,
                 join(targets_.known)));
    }
  } else if (targets.empty()) {
    const auto own = std::ranges::find_if(targets_.known, is_its_own);
    if (own == targets_.known.end())
      return note(false,
                  sprint("{} is not among the targets; --target takes its rows to one that is",
                         wanted.target),
                  wanted);
    targets = {*own};
  }
  for (const std::string& target : targets) {
    // Only AMD's tools write a CU count with no target beside it.
    const Target* gpu = described(target);
    const bool is_amd = gpu != nullptr && gpu->toolchain == Toolchain::kAmd;
    add(wanted, target, wanted.target.empty() ? is_amd : is_its_own(target));
  }
}

void DemandList::add(const Wanted& wanted, const std::string& target, bool keeps_cus) {
  if (!wanted.obstacle.empty()) return note(false, wanted.obstacle, wanted);
  const runtime::ProblemType* type = find_op_(target, wanted.op);
  if (type == nullptr) {
    // A setting may be meant for the op that is missing.
    for (const auto& [name, value] : hints_.fields) is_hint_known_[name] = true;
    return note(false, sprint("there is no op {}", wanted.op), wanted);
  }
  runtime::Problem problem = runtime::unset_problem();
  const Target* gpu = described(target);
  const std::string fp8(gpu != nullptr ? gpu->fp8() : "");
  // quantize makes either kind of FP8 anywhere, but only the target's own is of use.
  if (wanted.op == "quantize" && !fp8.empty()) type->set_text(problem, "format", fp8);
  if (const std::string reason = fill(wanted, *type, fp8, problem); !reason.empty())
    return note(false, reason, wanted);
  if (!wanted.difference.empty()) note(true, wanted.difference, wanted);
  served_.push_back({target, wanted.op, problem, keeps_cus ? wanted.cus : 0,
                     keeps_cus && !wanted.target.empty(), wanted.calls, wanted.where});
}

// Returns why the op cannot serve the problem, or nothing.
std::string DemandList::fill(const Wanted& wanted, const runtime::ProblemType& type,
                             const std::string& fp8, runtime::Problem& problem) {
  Fields fields;
  for (const auto& [name, value] : wanted.fields) {
    if (value != kTargetFp8 || !fp8.empty()) fields[name] = value == kTargetFp8 ? fp8 : value;
  }
  for (const auto& [name, value] : wanted.extras) {
    if (type.find_field(name) >= 0) fields.try_emplace(name, value);
  }
  for (const auto& [name, value] : hints_.fields) {
    if (contains(wanted.settled, name)) continue;
    is_hint_known_[name] |= type.find_field(name) >= 0;
    if (type.find_field(name) < 0) continue;
    try {
      type.set_text(problem, name, value);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    fields.erase(name);
  }
  for (const auto& [name, value] : fields) {
    try {
      type.set_text(problem, name, value);
    } catch (const Error& error) {
      return type.find_field(name) < 0 ? sprint("{} has no {}={}", wanted.op, name, value)
                                       : error.what();
    }
  }
  for (const char* option : {"dtype", "fp8_format"}) choose_the_legal_value(type, option, problem);
  const runtime::ResolvedProblem resolved(type, problem.values);
  if (!resolved.is_legal()) return sprint("{}: {}", wanted.op, resolved.fault());
  return resolved.has_output() ? "" : "its output is empty, so there is nothing to run";
}

void DemandList::add_to(Report& report) const {
  Listing unserved = {{"not_served", "because", "first"}};
  Listing different = {{"served", "with_a_difference", "first"}};
  for (const auto& [key, tally] : notes_)
    (key.first ? different : unserved).rows.push_back({tally.rows, key.second, tally.first});
  report.add("files", files_).add("differences", different).add("unserved", unserved);
}

}  // namespace pyhip_aot::tools
