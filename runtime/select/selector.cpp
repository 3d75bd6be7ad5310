#include "runtime/select/selector.h"

#include <optional>
#include <utility>

#include "runtime/error.h"

namespace pyhip_aot::runtime {
namespace {

// What a row's prediction is marked up by for each doubling of distance: a near row was tuned for
// more of what the model cannot see.
constexpr float kDoubtADoubling = 0.03F;

// A kernel that takes this long hides the time to weigh more rows, and has more to gain from it.
constexpr float kWorthWideningNs = 5000;

// A general entry must be predicted this much faster than a near row, which was tuned, to beat it.
constexpr float kDoubtOfGenerals = 1.25F;

// How far a row is that differs only in minor options.
constexpr int32_t kOtherOptions = 2;

// For each group, the one that has its default for the last minor option that does not; or itself.
std::vector<uint32_t> plainer_groups_of(const format::Signature& signature) {
  std::vector<uint32_t> groups = {0};
  for (const format::Field* field : *signature.fields()) {
    if (field->kind() != format::FieldKind::Option) continue;
    const uint32_t choices = field->choices()->size();
    std::vector<uint32_t> longer(groups.size() * choices);
    for (uint32_t i = 0; i < longer.size(); ++i) {
      const bool resets = field->is_minor() && i % choices != 0;
      longer[i] = resets ? i - (i % choices) : (groups[i / choices] * choices) + (i % choices);
    }
    groups = std::move(longer);
  }
  return groups;
}

}  // namespace

// Takes candidates in order of merit; the first that fits wins.
class Selector::Contest {
 public:
  // NOLINTNEXTLINE(*-member-init): entries_ is filled as far as count_
  Contest(const Selector& top, const ResolvedProblem& problem, Explanation* explanation)
      : top_(top), problem_(problem), group_(problem.group()), explanation_(explanation) {}

  const std::optional<Choice>& winner() const { return winner_; }

  void try_rows() {
    const bool are_there_more = gather_rows(Neighbours::kFew);
    for (Entry& entry : entries()) {
      if (entry.row.distance == 0 && wants_more()) enter(entry, PYHIP_AOT_MATCH_EXACT);
    }
    // Nothing is to be gained by a prediction over a row that was tuned for the very sizes.
    for (Entry& entry : entries()) {
      if (entry.row.distance == kOtherOptions && wants_more())
        enter(entry, PYHIP_AOT_MATCH_NEAREST);
    }
    if (!wants_more()) return;
    for (Entry& entry : entries()) score(entry);
    const bool is_slow = std::ranges::all_of(
        entries(), [](const Entry& entry) { return entry.score >= kWorthWideningNs; });
    if (!is_slow) enter_favourite();
    // What kept the favourite out, such as a split that does not divide, often keeps out its like.
    if (!winner_ && are_there_more) widen();
    if (winner_ || !top_.index_.generals_compete()) enter_the_rest();
  }

  // Those that compete do so with the rows that are left.
  void try_general_entries() {
    const format::Group& group = *top_.index_.groups()->Get(group_);
    const bool compete = top_.index_.generals_compete();
    for (uint32_t i = 0; i < group.general_count() && wants_more(); ++i) {
      const format::General& general = *top_.index_.generals()->Get(group.first_general() + i);
      if (!holds(problem_[general.when()])) continue;
      Entry entry = {{kNoRow, general.config(), 0}, &top_, 0, 0, false, false};
      if (top_.controls_.force_general &&
          !top_.plans_[general.config()].variant->takes_any_problem()) {
        note(entry, "the general variant is forced");
      } else if (compete && count_ < entries_.size()) {
        entry.score = kDoubtOfGenerals * top_.predict(general.config(), problem_);
        entry.awaits_doubt = true;
        entries_[count_++] = entry;
      } else {
        enter(entry, PYHIP_AOT_MATCH_GENERAL);
      }
    }
    enter_the_rest();
  }

 private:
  struct Entry {
    Neighbour row;
    const Selector* layer;
    uint32_t depth;
    float score;
    bool is_shadowed;  // by an upper layer's row at the same distance, such as one for the same key
    bool has_entered;
    bool awaits_doubt;  // which takes long to work out, and can only raise its score
  };

  bool wants_more() const { return !winner_ || explanation_ != nullptr; }

  std::span<Entry> entries() { return {entries_.data(), count_}; }

  // Adds the rows that are not entries yet. Returns whether `most` may have left some out.
  bool gather_rows(uint32_t most) {
    const uint32_t dims = problem_.type().dim_count();
    std::array<int64_t, PYHIP_AOT_MAX_FIELDS + 1> key;  // NOLINT(*-member-init)
    for (uint32_t i = 0; i < dims; ++i) key[i] = problem_.fields()[i];
    key[dims] = top_.cus_;
    bool is_cut = gather_rows(group_, std::span(key).first(dims + 1), most, 0);
    // Of the groups on the way to the plainest, only the first with near rows is taken.
    const uint32_t own_count = count_;
    for (uint32_t group = group_; group != top_.plainer_groups_[group];) {
      group = top_.plainer_groups_[group];
      const bool is_plainest = group == top_.plainer_groups_[group];
      if (!is_plainest && group != middle_group_ && middle_group_ != group_) continue;
      is_cut |= gather_rows(group, std::span(key).first(dims + 1), most, kOtherOptions);
      if (!is_plainest && count_ > own_count) middle_group_ = group;
    }
    return is_cut;
  }

  bool gather_rows(uint32_t group, std::span<const int64_t> key, uint32_t most, int32_t further) {
    bool is_cut = false;
    uint32_t depth = 0;
    for (const Selector* layer = &top_; layer != nullptr; layer = layer->lower_, ++depth) {
      const std::span earlier = entries();
      const Neighbours rows = layer->rows_.nearest(*layer->index_.groups()->Get(group), key, most);
      is_cut |= rows.count == most;
      for (Neighbour row : rows.found()) {
        row.distance += further;
        const auto is_same = [&](const Entry& other) {
          return other.depth == depth && other.row.config == row.config &&
                 other.row.distance == row.distance;
        };
        const auto shadows = [&](const Entry& upper) {
          return upper.depth < depth && upper.row.distance == row.distance;
        };
        if (std::ranges::none_of(earlier, is_same))
          entries_[count_++] = {row, layer, depth, 0, std::ranges::any_of(earlier, shadows), false};
      }
    }
    return is_cut;
  }

  void widen() {
    const uint32_t known = count_;
    gather_rows(Neighbours::kMany);
    for (Entry& entry : entries().subspan(known)) score(entry);
  }

  void score(Entry& entry) const {
    const float doubt = 1 + (kDoubtADoubling / kDoubling * static_cast<float>(entry.row.distance));
    const bool has_rivals = count_ > 1 || top_.index_.generals_compete();
    entry.score = has_rivals && !entry.is_shadowed
                      ? entry.layer->predict(entry.row.config, problem_) * doubt
                      : INFINITY;
  }

  // Returns whether there was one left.
  bool enter_favourite() {
    Entry* best = nullptr;
    for (Entry& entry : entries()) {
      if (!entry.has_entered && (best == nullptr || entry.score < best->score)) best = &entry;
    }
    if (best == nullptr) return false;
    if (std::exchange(best->awaits_doubt, false)) {
      best->score *= top_.doubt(best->row.config, problem_);
      return true;
    }
    enter(*best, best->row.row == kNoRow ? PYHIP_AOT_MATCH_GENERAL : PYHIP_AOT_MATCH_NEAREST);
    return true;
  }

  void enter_the_rest() {
    while (wants_more() && enter_favourite()) {
    }
  }

  void enter(Entry& entry, pyhip_aot_match match) {
    entry.has_entered = true;
    std::string why_not;
    uint64_t workspace_bytes = 0;
    const bool fits = entry.layer->fits(entry.row.config, problem_, workspace_bytes,
                                        explanation_ != nullptr ? &why_not : nullptr);
    if (fits && !winner_) {
      winner_ = {entry.row.config, entry.row.row, match, workspace_bytes, entry.depth};
    } else if (fits) {
      constexpr std::array kReasons = {"there is an exact row",
                                       "it is predicted to be slower, or is further",
                                       "a general entry is predicted to be faster, or comes first"};
      why_not = kReasons.at(winner_->match);
    }
    note(entry, why_not);
  }

  void note(const Entry& entry, std::string_view lost_because) {
    if (explanation_ == nullptr || entry.depth > 0) return;
    explanation_->push_back(
        {entry.row, top_.predict(entry.row.config, problem_), std::string(lost_because)});
  }

  const Selector& top_;
  const ResolvedProblem& problem_;
  uint32_t group_;
  uint32_t middle_group_ = group_;
  Explanation* explanation_;
  std::optional<Choice> winner_;
  uint32_t count_ = 0;
  // Where distances tie, the wider search may not find the very rows of the first.
  std::array<Entry, size_t{3} * kMaxLayers*(Neighbours::kFew + Neighbours::kMany)> entries_;
};

Selector::Selector(const Section& section, const Controls& controls, const Selector* lower)
    : section_(section),
      index_(section.index()),
      controls_(controls),
      lower_(lower),
      cus_(controls.cus),
      type_(section.op(), section.signature(), controls.cus),
      rows_(index_, type_.dim_count() + 1),
      plainer_groups_(plainer_groups_of(section.signature())) {
  plans_.reserve(index_.configs()->size());
  for (const format::Config* config : *index_.configs()) {
    const format::Variant& variant = *index_.variants()->Get(config->variant());
    plans_.push_back({.code = Code(variant, *config),
                      .variant = &variant,
                      .work = {reinterpret_cast<const format::Work*>(variant.work()->Data()),
                               variant.work()->size()},
                      .hardware = {*variant.machine(), variant.cluster_groups() != nullptr
                                                           ? *variant.cluster_groups()
                                                           : format::ClusterGroups(16, 18)},
                      .work_end = variant.work_instructions(),
                      .fits = variant.fits(),
                      .workspace_bytes = variant.workspace_bytes(),
                      .is_banned = false});
  }
  for (const std::string& name : controls.banned) {
    if (const int config = section.find_config(name); config >= 0) plans_[config].is_banned = true;
    const int kernel = section.find_kernel(name);
    for (uint32_t config = 0; kernel >= 0 && config < plans_.size(); ++config) {
      for (const int32_t used : *index_.configs()->Get(config)->kernels())
        plans_[config].is_banned |= used == kernel;
    }
  }
}

float Selector::predict(uint32_t config, const ResolvedProblem& problem) const {
  const Plan& plan = plans_[config];
  Evaluation values(plan.code, problem.fields(), cus_);
  values.run_to(plan.work_end);
  return predict_ns(plan.work, values, plan.hardware, cus_, problem.bytes());
}

// A factor for the preferences that it breaks.
float Selector::doubt(uint32_t config, const ResolvedProblem& problem) const {
  const Plan& plan = plans_[config];
  Evaluation values(plan.code, problem.fields(), cus_);
  const int64_t percent = values.reach(plan.variant->doubt_percent());
  return 1 + (static_cast<float>(std::max<int64_t>(percent, 0)) / 100);
}

bool Selector::fits(uint32_t config, const ResolvedProblem& problem, uint64_t& workspace_bytes,
                    std::string* why_not) const {
  const Plan& plan = plans_[config];
  if (plan.is_banned) {
    if (why_not != nullptr) *why_not = "it is banned";
    return false;
  }
  // A lower layer may be of another release, whose kernels take less.
  if (&problem.type().signature() != &type_.signature()) {
    if (const ResolvedProblem own(type_, problem.fields()); !own.is_legal()) {
      if (why_not != nullptr) *why_not = own.fault();
      return false;
    }
  }
  Evaluation values(plan.code, problem.fields(), cus_);
  if (!holds(values.reach(plan.fits))) {
    if (why_not != nullptr)
      *why_not = values.first_fault(*plan.variant->checks(), section_.signature());
    return false;
  }
  for (const format::Work& step : plan.work) {
    const int64_t blocks = values.reach(step.cluster_blocks());
    if (blocks <= controls_.largest_cluster || !holds(values.reach(step.active()))) continue;
    if (why_not != nullptr) {
      *why_not = concat("it needs a cluster of ", blocks, " blocks, and these ", cus_,
                        " CUs hold one of ", controls_.largest_cluster);
    }
    return false;
  }
  workspace_bytes = problem.has_output() ? values.reach(plan.workspace_bytes) : 0;
  if (workspace_bytes <= controls_.max_workspace_bytes) return true;
  if (why_not != nullptr) {
    *why_not = concat("it needs ", workspace_bytes, " bytes of workspace, over the cap of ",
                      controls_.max_workspace_bytes);
  }
  return false;
}

Choice Selector::choose(const ResolvedProblem& problem, Explanation* explanation) const {
  problem.require_legal();
  Contest contest(*this, problem, explanation);
  if (!controls_.force_general) contest.try_rows();
  if (!contest.winner()) contest.try_general_entries();
  if (const std::optional<Choice>& winner = contest.winner()) return *winner;
  fail_no_kernel(problem);
}

Choice Selector::choose_named(const ResolvedProblem& problem, std::string_view name) const {
  problem.require_legal();
  const int config = section_.find_config(name);
  if (config < 0 && lower_ != nullptr) {
    Choice choice = lower_->choose_named(problem, name);
    ++choice.depth;
    return choice;
  }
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
  Contest(*this, problem, &explanation).try_general_entries();
  std::string reasons;
  for (const Considered& loser : explanation) {
    append_listed(reasons, concat(view(index_.configs()->Get(loser.row.config)->name()), ": ",
                                  loser.lost_because));
  }
  fail(PYHIP_AOT_NO_KERNEL, section_.title(), " has no kernel left for ",
       problem.type().to_text(problem.fields(), problem.type().key_count()),
       reasons.empty() ? "; it was built for a model with other options"
                       : concat("; lift a ban, or split the problem (", reasons, ")"));
}

}  // namespace pyhip_aot::runtime
