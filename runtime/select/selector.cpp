#include "runtime/select/selector.h"

#include <optional>

#include "runtime/error.h"

namespace pyhip_aot::runtime {

// Takes candidates in order of merit; the first that fits wins.
class Selector::Contest {
 public:
  Contest(const Selector& selector, const ResolvedProblem& problem, Explanation* explanation)
      : selector_(selector),
        problem_(problem),
        group_(*selector.index_.groups()->Get(problem.group())),
        explanation_(explanation) {}

  const ResolvedProblem& problem() const { return problem_; }
  const format::Group& group() const { return group_; }
  const std::optional<Choice>& winner() const { return winner_; }
  bool wants_more() const { return !winner_ || explanation_ != nullptr; }

  void enter(const Neighbour& candidate, pyhip_aot_match match) {
    std::string why_not;
    uint64_t workspace_bytes = 0;
    const bool fits = selector_.fits(candidate.config, problem_, workspace_bytes,
                                     explanation_ != nullptr ? &why_not : nullptr);
    if (fits && !winner_) {
      winner_ = {candidate.config, candidate.row, match, workspace_bytes};
    } else if (fits) {
      why_not = winner_->row == kNoRow ? "an earlier general entry fits" : "a nearer row fits";
    }
    note(candidate, why_not);
  }

  void note(const Neighbour& candidate, std::string_view lost_because) {
    if (explanation_ == nullptr) return;
    explanation_->push_back(
        {candidate.config, candidate.row, candidate.distance, std::string(lost_because)});
  }

 private:
  const Selector& selector_;
  const ResolvedProblem& problem_;
  const format::Group& group_;
  Explanation* explanation_;
  std::optional<Choice> winner_;
};

Selector::Selector(const Section& section, const Controls& controls)
    : section_(section),
      index_(section.index()),
      controls_(controls),
      cus_(controls.cus),
      banned_configs_(index_.configs()->size()) {
  for (const std::string& name : controls.banned) {
    if (const int config = section.find_config(name); config >= 0) banned_configs_[config] = true;
    const int kernel = section.find_kernel(name);
    for (uint32_t config = 0; kernel >= 0 && config < banned_configs_.size(); ++config) {
      for (const int32_t used : *index_.configs()->Get(config)->kernels()) {
        if (used == kernel) banned_configs_[config] = true;
      }
    }
  }
}

bool Selector::fits(uint32_t config_number, const ResolvedProblem& problem,
                    uint64_t& workspace_bytes, std::string* why_not) const {
  if (banned_configs_[config_number]) {
    if (why_not != nullptr) *why_not = "it is banned";
    return false;
  }
  const format::Config& config = *index_.configs()->Get(config_number);
  const format::Variant& variant = *index_.variants()->Get(config.variant());
  Evaluation plan(*variant.program(), problem.fields(), cus_, *config.constants());
  plan.run_to(variant.check_instructions());
  if (const format::Check* broken = plan.first_broken(*variant.checks())) {
    if (why_not != nullptr) *why_not = plan.message(*broken, section_.signature());
    return false;
  }
  workspace_bytes = problem.has_output() ? plan[variant.workspace_bytes()] : 0;
  if (workspace_bytes <= controls_.max_workspace_bytes) return true;
  if (why_not != nullptr) {
    *why_not = concat("it needs ", workspace_bytes, " bytes of workspace, over the cap of ",
                      controls_.max_workspace_bytes);
  }
  return false;
}

void Selector::try_rows(Contest& contest) const {
  const uint32_t dims = contest.problem().type().dim_count();
  std::array<int64_t, PYHIP_AOT_MAX_FIELDS + 1> key;  // NOLINT(*-member-init)
  std::ranges::copy(contest.problem().fields().first(dims), key.begin());
  key[dims] = cus_;
  const Neighbours neighbours(index_, contest.group(), std::span(key).first(dims + 1));
  for (const Neighbour& row : neighbours.found()) {
    if (!contest.wants_more()) return;
    contest.enter(row, row.distance == 0 ? PYHIP_AOT_MATCH_EXACT : PYHIP_AOT_MATCH_NEAREST);
  }
}

void Selector::try_general_entries(Contest& contest) const {
  for (uint32_t i = 0; i < contest.group().general_count() && contest.wants_more(); ++i) {
    const format::General& general = *index_.generals()->Get(contest.group().first_general() + i);
    if (!holds(contest.problem()[general.when()])) continue;
    const Neighbour candidate = {kNoRow, general.config(), 0};
    const uint32_t variant = index_.configs()->Get(general.config())->variant();
    if (controls_.force_general && !index_.variants()->Get(variant)->takes_any_problem()) {
      contest.note(candidate, "the general variant is forced");
    } else {
      contest.enter(candidate, PYHIP_AOT_MATCH_GENERAL);
    }
  }
}

Choice Selector::choose(const ResolvedProblem& problem, Explanation* explanation) const {
  problem.require_legal();
  Contest contest(*this, problem, explanation);
  if (!controls_.force_general) try_rows(contest);
  if (!contest.winner()) try_general_entries(contest);
  if (const std::optional<Choice>& winner = contest.winner()) return *winner;
  fail_no_kernel(problem);
}

Choice Selector::choose_named(const ResolvedProblem& problem, std::string_view name) const {
  problem.require_legal();
  const int config = section_.find_config(name);
  if (config < 0) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, section_.title(), " has no configuration ", name,
         "; `pyhip-aot list --configs` shows those that it has");
  }
  Choice choice = {static_cast<uint32_t>(config), kNoRow, PYHIP_AOT_MATCH_NAMED, 0};
  std::string why_not;
  if (!fits(choice.config, problem, choice.workspace_bytes, &why_not)) {
    fail(PYHIP_AOT_NO_KERNEL, name, " cannot run ",
         problem.type().to_text(problem.fields(), problem.type().key_count()), ": ", why_not);
  }
  return choice;
}

void Selector::fail_no_kernel(const ResolvedProblem& problem) const {
  Explanation explanation;
  Contest contest(*this, problem, &explanation);
  try_general_entries(contest);
  std::string reasons;
  for (const Considered& loser : explanation) {
    const std::string_view name = view(index_.configs()->Get(loser.config)->name());
    append_listed(reasons, concat(name, ": ", loser.lost_because));
  }
  fail(PYHIP_AOT_NO_KERNEL, section_.title(), " has no kernel left for ",
       problem.type().to_text(problem.fields(), problem.type().key_count()),
       "; lift a ban, or split the problem (", reasons, ")");
}

}  // namespace pyhip_aot::runtime
