#include "tools/plan/generals.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tools/support/parallel.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

// Of the best candidate's speed. Problems between the common ones come out somewhat lower.
constexpr double kGoodEnough = 0.85;
// Beside 1 for each new kernel: every entry is one more prediction at a shape's first selection.
constexpr double kCostOfAnEntry = 0.3;
constexpr size_t kMaxCommonProblems = 4096;

// "m=1,16 n=64" gives "m=1 n=64" and "m=16 n=64".
std::vector<std::string> spell_out_choices(const std::string& line) {
  std::vector<std::string> problems = {""};
  for (const std::string& word : split(line, " \t\n")) {
    const size_t values_at = word.find('=') + 1;
    std::vector<std::string> longer;
    for (const std::string& start : problems) {
      for (const std::string& value : split(word.substr(values_at), ","))
        longer.push_back(sprint("{} {}{}", start, word.substr(0, values_at), value));
    }
    if (longer.size() > kMaxCommonProblems)
      refuse("it stands for over {} problems", kMaxCommonProblems);
    problems = std::move(longer);
  }
  return problems;
}

std::vector<int64_t> baked_values(const Variant& variant, const Values& values) {
  std::vector<int64_t> baked;
  baked.reserve(variant.nodes().baked.size());
  for (const NamedNode& each : variant.nodes().baked) baked.push_back(values[each.node]);
  return baked;
}

// With the dimensions undefined, a check that comes out 0 is 0 for every problem.
bool may_fit(const Variant& variant, const Values& values) {
  return std::ranges::none_of(variant.nodes().checks,
                              [&](const Check& check) { return values[check.condition] == 0; });
}

}  // namespace

std::vector<Key> legal_problems(const CompiledOp& op, const std::vector<Expression>& lines) {
  std::set<Key> keys;
  for (const Expression& line : lines) {
    at_place(line.where, [&] {
      for (const std::string& text : spell_out_choices(line.text)) {
        const runtime::Problem problem = op.type().parse(text);
        const runtime::ResolvedProblem resolved(op.type(), problem.values);
        const bool lacks_a_size =
            contains(resolved.fields().first(op.type().dim_count()), runtime::kUndefined);
        if (resolved.is_legal() || lacks_a_size) keys.insert(op.key_of(problem));
      }
    });
  }
  return {keys.begin(), keys.end()};
}

Generals::Generals(const CompiledOp& op) : op_(op) {
  if (op.manifest().generals.empty()) cover(legal_problems(op, op.manifest().common));
}

Generals::Generals(const CompiledOp& op, const std::vector<Key>& keys)
    : op_(op), only_options_(std::in_place) {
  for (Key key : keys) {
    std::fill_n(key.begin(), op.type().dim_count(), runtime::kUndefined);
    only_options_->insert(key);
  }
}

// A greedy set cover: each round takes the configuration that serves the most for its cost.
void Generals::cover(const std::vector<Key>& problems) {
  struct Offer {
    Member member;
    std::map<size_t, double> speeds;  // at the problems where it is good enough
  };
  const int64_t cus = op_.target().cus;
  std::vector<std::vector<Candidate>> ranked(problems.size());
  map_ranges(std::ssize(problems), 8, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ranked[i] = op_.candidates(problems[i], cus);
    return true;
  });
  // By variant, parameters and baked values, in an order that no address decides.
  std::map<std::tuple<std::string, std::vector<int64_t>, std::vector<int64_t>>, Offer> offers;
  Values values;
  for (size_t i = 0; i < problems.size(); ++i) {
    for (const auto& [variant, parameters, ns] : ranked[i]) {
      const double speed = static_cast<double>(ranked[i][0].predicted_ns) / static_cast<double>(ns);
      if (speed < kGoodEnough) break;
      op_.evaluate(*variant, parameters, problems[i], cus, values);
      const std::vector<int64_t> baked = baked_values(*variant, values);
      Offer& offer = offers[{variant->spec().name, parameters, baked}];
      if (offer.speeds.empty()) offer.member = {variant->configure(parameters, values), baked};
      offer.speeds[i] = speed;
    }
  }

  std::set<std::string> kernels;
  const auto worth = [&](const Offer& offer) {
    double gain = 0;
    for (const auto& [problem, speed] : offer.speeds) gain += std::pow(speed, 4);
    const auto is_new = [&](const auto& kernel) {
      return kernel && !kernels.contains(kernel->name);
    };
    return gain / (kCostOfAnEntry +
                   static_cast<double>(std::ranges::count_if(offer.member.config.kernels, is_new)));
  };
  while (!offers.empty()) {
    const Offer best = std::ranges::max_element(offers, {}, [&](auto& entry) {
                         return worth(entry.second);
                       })->second;
    members_.push_back(best.member);
    for (const auto& kernel : best.member.config.kernels) {
      if (kernel) kernels.insert(kernel->name);
    }
    for (auto& [identity, offer] : offers)
      std::erase_if(offer.speeds, [&](auto& entry) { return best.speeds.contains(entry.first); });
    std::erase_if(offers, [](auto& entry) { return entry.second.speeds.empty(); });
  }
}

std::vector<GeneralEntry> Generals::entries(Key key) const {
  std::fill_n(key.begin(), op_.type().dim_count(), runtime::kUndefined);
  if (only_options_ && !only_options_->contains(key)) return {};
  std::vector<int64_t> inputs(op_.type().field_count() + 1, runtime::kUndefined);
  std::ranges::copy(key, inputs.begin());
  const Values known = op_.rules().graph.evaluate_for_any(inputs);
  for (const Check& check : op_.rules().checks) {
    if (known[check.condition] == 0) return {};
  }
  return op_.manifest().generals.empty() ? chosen(key, inputs) : listed(key, inputs);
}

std::vector<GeneralEntry> Generals::chosen(const Key& options,
                                           const std::vector<int64_t>& inputs) const {
  const uint16_t always = op_.type().signature().is_legal();
  std::vector<GeneralEntry> entries;
  std::vector<GeneralEntry> for_any_problem;
  Values values;
  for (const auto& [config, baked] : members_) {
    config.variant->nodes().graph.evaluate(inputs, config.parameters, values);
    const std::vector<int64_t> wanted = baked_values(*config.variant, values);
    const auto may_match = [](int64_t a, int64_t b) { return a == b || a == runtime::kUndefined; };
    if (!may_fit(*config.variant, values) || !std::ranges::equal(wanted, baked, may_match))
      continue;
    const bool takes_any = config.variant->nodes().takes_any_problem && wanted == baked;
    (takes_any ? for_any_problem : entries).push_back({config, always});
  }
  if (for_any_problem.empty()) {
    std::optional<Config> config = last_resort(inputs);
    if (!config) {
      refuse(
          "{}: no variant takes every problem{} on {}; add one that has no workspace and "
          "requires nothing of the problem",
          shown(op_.manifest().file),
          op_.manifest().options.empty() ? "" : " with " + op_.to_text(options),
          op_.target().architecture);
    }
    for_any_problem.push_back({std::move(*config), always});
  }
  entries.insert(entries.end(), for_any_problem.begin(), for_any_problem.end());
  return entries;
}

// Of the points that take any problem, the first that breaks the fewest preferences.
std::optional<Config> Generals::last_resort(const std::vector<int64_t>& inputs) const {
  const Candidate* best = nullptr;
  int64_t fewest = INT64_MAX;
  Values values;
  for (const Candidate& point : op_.search_space()) {
    const VariantGraph& nodes = point.variant->nodes();
    if (!nodes.takes_any_problem) continue;
    nodes.graph.evaluate(inputs, point.parameters, values);
    const int64_t broken =
        std::ranges::count_if(nodes.preferences, [&](Node node) { return values[node] == 0; });
    if (broken < fewest && point.variant->first_broken(values, /*lenient=*/true) == nullptr &&
        !contains(baked_values(*point.variant, values), runtime::kUndefined)) {
      std::tie(best, fewest) = std::pair(&point, broken);
    }
  }
  if (best == nullptr) return std::nullopt;
  best->variant->nodes().graph.evaluate(inputs, best->parameters, values);
  return best->variant->configure(best->parameters, values);
}

std::vector<GeneralEntry> Generals::listed(const Key& options,
                                           const std::vector<int64_t>& inputs) const {
  const Manifest& manifest = op_.manifest();
  const Values known = op_.rules().graph.evaluate_for_any(inputs);
  std::vector<GeneralEntry> entries;
  std::string last_fault;
  for (size_t i = 0; i < manifest.generals.size(); ++i) {
    const GeneralSpec& spec = manifest.generals[i];
    const SignatureRules::When when = op_.rules().general_whens[i];
    if (!op_.target().is_among(spec.targets) || op_.leaves_out(spec.variant) ||
        known[when.node] == 0)
      continue;
    const bool is_last = at_place(spec.where, [&] {
      const Variant& variant = op_.variant(spec.variant);
      const std::vector<int64_t> parameters = variant.parse_parameters(spec.parameters);
      Values values;
      variant.nodes().graph.evaluate(inputs, parameters, values);
      if (const Check* broken = variant.first_broken(values, /*lenient=*/true)) {
        last_fault = broken->explain(variant.nodes().graph, values);
        if (variant.nodes().graph.is_static(broken->condition)) refuse("{}", last_fault);
        return false;
      }
      entries.push_back({variant.configure(parameters, values), when.in_program});
      return variant.nodes().takes_any_problem && trim(spec.when.text) == "1";
    });
    if (is_last) return entries;
  }
  refuse(
      "{}: no [[general]] entry takes every problem{} on {}{}; add one with no `when`, whose "
      "variant has no workspace and requires nothing of the problem",
      shown(manifest.file), manifest.options.empty() ? "" : " with " + op_.to_text(options),
      op_.target().architecture, last_fault.empty() ? "" : " (" + last_fault + ")");
}

}  // namespace pyhip_aot::tools
