#include "tools/tune/contest.h"

#include <algorithm>
#include <utility>

namespace pyhip_aot::tools {
namespace {

constexpr int kHeatReplays = 3;
constexpr int kFinalReplays = 7;
constexpr int kFinalRounds = 3;
constexpr size_t kFinalists = 4;
constexpr double kFinalistMargin = 1.08;
constexpr double kDeadHeat = 1.01;
constexpr std::chrono::seconds kTimeForHeats(7);

struct Timed {
  const Contender* contender;
  std::vector<double> times;

  double us() const {
    std::vector<double> sorted = times;
    std::ranges::sort(sorted);
    return sorted[sorted.size() / 2];
  }
};

class Contest {
 public:
  Contest(Lab& lab, Journal& journal, const CandidatePackage& built, const Experiment& experiment,
          const ContestRules& rules)
      : lab_(lab), journal_(journal), built_(built), experiment_(experiment), rules_(rules) {}

  ContestResult run(const std::vector<Contender>& contenders) {
    for (const Contender& contender : contenders) {
      if ((!rules_.tries_all && spent_on_heats_ >= kTimeForHeats) || !run_heat(contender)) break;
    }
    if (!result_.ran_out_of_time) run_finals();
    if (result_.ran_out_of_time || timed_.empty()) return result_;

    // A dead heat goes to a kernel that does not spill, and then to one that is in use.
    const double best_us = std::ranges::min(timed_, {}, &Timed::us).us();
    const std::set<std::string> spilling = built_.spilling_kernels();
    const auto winner = std::ranges::min_element(timed_, {}, [&](const Timed& timed) {
      const std::string& kernel = timed.contender->config.main_kernel;
      return std::tuple(timed.us() > best_us * kDeadHeat, spilling.contains(kernel),
                        !rules_.kernels_in_use.contains(kernel), timed.us());
    });
    result_.winner = winner->contender;
    result_.us = winner->us();
    return result_;
  }

 private:
  JournalKey key_of(const Contender& contender) const {
    const std::string& name = contender.config.name;
    return {rules_.device, experiment_.op + " " + experiment_.problem, name, built_.digest(name)};
  }

  // The budget covers making the inputs and the reference too.
  bool is_ready() {
    const Clock::time_point now = Clock::now();
    result_.ran_out_of_time =
        now >= rules_.deadline || !lab_.prepare(experiment_, rules_.deadline - now);
    return !result_.ran_out_of_time;
  }

  Finding check_and_time(const Contender& contender, int replays) {
    const Finding checked = lab_.check(experiment_, contender.config.name);
    return checked.passed() ? lab_.time(experiment_, contender.config.name, replays) : checked;
  }

  bool run_heat(const Contender& contender) {
    const JournalKey key = key_of(contender);
    std::optional<Finding> finding = rules_.trusts_journal ? journal_.recall(key) : std::nullopt;
    if (!finding) {
      if (!is_ready()) return false;
      const Clock::time_point start = Clock::now();
      finding = key.digest.empty()
                    ? Finding{Finding::Outcome::kFaulted, "it does not compile", key.config}
                    : check_and_time(contender, kHeatReplays);
      // Neither a slow reference nor a hang may cost the others their turn.
      if (finding->passed()) spent_on_heats_ += Clock::now() - start;
      journal_.record(key, *finding, contender.predicted_ns);
    }
    ++result_.tried;
    if (finding->passed()) {
      timed_.push_back({&contender, {finding->us}});
    } else {
      result_.rejected.push_back(*finding);
    }
    return true;
  }

  // A heat can be lucky, so finals go on while any other heat was faster than their winner.
  void run_finals() {
    std::ranges::stable_sort(timed_, {}, &Timed::us);
    const std::vector<Timed> waiting = std::exchange(timed_, {});
    const auto could_win = [&](const Timed& heat) {
      return std::ranges::all_of(timed_, [&](const Timed& t) { return heat.us() < t.us(); });
    };
    for (auto next = waiting.begin(); next != waiting.end() && could_win(*next);) {
      std::vector<Timed> finalists;
      const double limit = next->us() * kFinalistMargin;
      for (; next != waiting.end() && finalists.size() < kFinalists && next->us() <= limit; ++next)
        finalists.push_back({next->contender, {}});
      if (!run_final(finalists)) return;
      timed_.insert(timed_.end(), finalists.begin(), finalists.end());
    }
  }

  // In turns, so that a drifting clock favours none; and checked again, which a race may not
  // survive. Returns whether there was time.
  bool run_final(std::vector<Timed>& finalists) {
    for (int round = 0; round < kFinalRounds; ++round) {
      for (auto finalist = finalists.begin(); finalist != finalists.end();) {
        if (!is_ready()) return false;
        finalist =
            retime(*finalist, /*checks=*/round == 0) ? finalist + 1 : finalists.erase(finalist);
      }
    }
    return true;
  }

  bool retime(Timed& finalist, bool checks) {
    const Finding finding =
        checks ? check_and_time(*finalist.contender, kFinalReplays)
               : lab_.time(experiment_, finalist.contender->config.name, kFinalReplays);
    finalist.times.push_back(finding.us);
    if (finding.passed()) return true;
    journal_.record(key_of(*finalist.contender), finding, finalist.contender->predicted_ns);
    result_.rejected.push_back(finding);
    return false;
  }

  Lab& lab_;
  Journal& journal_;
  const CandidatePackage& built_;
  const Experiment& experiment_;
  const ContestRules& rules_;
  std::vector<Timed> timed_;
  Clock::duration spent_on_heats_ = {};
  ContestResult result_;
};

}  // namespace

ContestResult hold_contest(Lab& lab, Journal& journal, const CandidatePackage& built,
                           const Experiment& experiment, const std::vector<Contender>& contenders,
                           const ContestRules& rules) {
  return Contest(lab, journal, built, experiment, rules).run(contenders);
}

}  // namespace pyhip_aot::tools
