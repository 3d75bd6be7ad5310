#include "tools/plan/kernel_budget.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tools/plan/op_plan.h"

namespace pyhip_aot::tools {
namespace {

constexpr double kHopeless = 2.5;
constexpr double kDoubt = 1.02;  // what any rival is taken to lose to a choice that has a time

// Rows' offers, gathered by the kernels that they need.
struct Bundle {
  std::vector<std::string> kernels;
  std::vector<std::pair<size_t, const Offer*>> offers;
};

class Allotter {
 public:
  Allotter(const std::vector<std::vector<Offer>>& offers, std::set<std::string> held)
      : held_(std::move(held)), chosen_(offers.size()) {
    std::map<std::vector<std::string>, Bundle> bundles;
    for (size_t row = 0; row < offers.size(); ++row) {
      for (const Offer& offer : offers[row])
        bundles[offer.kernels].offers.emplace_back(row, &offer);
    }
    for (auto& [kernels, bundle] : bundles) bundles_.push_back({kernels, std::move(bundle.offers)});
    take_what_is_held();
  }

  // Adds whichever bundle gains the most for each kernel that it adds. False if none gains.
  bool grow(size_t max_kernels) {
    const Bundle* best = nullptr;
    double best_gain = 0;
    for (const Bundle& bundle : bundles_) {
      const size_t added = missing(bundle);
      if (added == 0 || held_.size() + added > max_kernels) continue;
      const double gain = gain_from(bundle) / static_cast<double>(added);
      if (gain > best_gain) std::tie(best, best_gain) = std::pair(&bundle, gain);
    }
    if (best == nullptr) return false;
    held_.insert(best->kernels.begin(), best->kernels.end());
    take_what_is_held();
    return true;
  }

  const std::vector<const Offer*>& chosen() const { return chosen_; }

 private:
  size_t missing(const Bundle& bundle) const {
    return std::ranges::count_if(bundle.kernels,
                                 [&](const std::string& name) { return !held_.contains(name); });
  }

  double gain_from(const Bundle& bundle) const {
    std::map<size_t, double> gains;
    for (const auto& [row, offer] : bundle.offers) {
      gains[row] = std::max(gains[row], std::log(chosen_[row]->slowdown / offer->slowdown));
    }
    double total = 0;
    for (const auto& [row, gain] : gains) total += gain;
    return total;
  }

  void take_what_is_held() {
    for (const Bundle& bundle : bundles_) {
      if (missing(bundle) > 0) continue;
      for (const auto& [row, offer] : bundle.offers) {
        const Offer* now = chosen_[row];
        if (now == nullptr || std::pair(offer->slowdown, offer) < std::pair(now->slowdown, now))
          chosen_[row] = offer;
      }
    }
  }

  std::set<std::string> held_;
  std::vector<Bundle> bundles_;
  std::vector<const Offer*> chosen_;
};

}  // namespace

std::vector<std::string> kernel_names(const Config& config) {
  std::vector<std::string> names;
  for (const std::optional<KernelInstance>& kernel : config.kernels) {
    if (kernel && !contains(names, kernel->name)) names.push_back(kernel->name);
  }
  return names;
}

std::vector<Offer> offers_by_model(const CompiledOp& op, const Row& row, bool with_slower) {
  const std::vector<Candidate> candidates = op.candidates(row.key, row.cus);
  const Config own =
      row.variant.empty() && !candidates.empty()
          ? op.configure(*candidates[0].variant, candidates[0].parameters, row.key, row.cus)
          : configure_row(row, op);
  const auto own_ns = static_cast<double>(
      op.predict_ns(*own.variant, own.parameters, row.key, row.cus).value_or(1));
  const double least = row.source == format::Source::Model ? 1 : kDoubt;
  std::vector<Offer> offers = {{own.variant, own.parameters, kernel_names(own), 1}};
  const auto offer = [&](const Variant& variant, const std::vector<int64_t>& parameters,
                         int64_t ns) {
    offers.push_back({&variant, parameters,
                      kernel_names(op.configure(variant, parameters, row.key, row.cus)),
                      std::max(least, static_cast<double>(ns) / own_ns)});
  };
  for (const Candidate& candidate : candidates) {
    if (static_cast<double>(candidate.predicted_ns) > (with_slower ? kHopeless : 1) * own_ns) break;
    offer(*candidate.variant, candidate.parameters, candidate.predicted_ns);
  }
  for (const GeneralEntry& entry : op.generals().entries(row.key)) {
    const Config& config = entry.config;
    if (const std::optional<int64_t> ns =
            op.predict_ns(*config.variant, config.parameters, row.key, row.cus)) {
      offer(*config.variant, config.parameters, *ns);
    }
  }
  return offers;
}

std::string Allotment::summary() const {
  return sprint("{} for {}; predicted loss {:.1f}% in the geometric mean, {:.1f}% at worst",
                counted(static_cast<int64_t>(kernels), "kernel"),
                counted(std::ssize(chosen), "row"), 100 * (1 - (1 / mean_slowdown)),
                100 * (1 - (1 / worst_slowdown)));
}

Allotment allot_kernels(const CompiledOp& op, const std::vector<std::vector<Offer>>& offers,
                        size_t max_kernels, std::set<std::string> kept) {
  const OpPlan general(op);
  for (const auto& [name, kernel] : general.kernels()) kept.insert(name);
  if (kept.size() > max_kernels) {
    refuse("{} on {} needs {} kernels for its general entries{}; raise --max-kernels", op.name(),
           op.target().name, kept.size(),
           kept.size() > general.kernels().size() ? " and the rows that name a variant" : "");
  }
  Allotter allotter(offers, kept);
  while (allotter.grow(max_kernels)) {
  }
  Allotment allotment = {allotter.chosen(), 0, 1, 1};
  for (const Offer* offer : allotment.chosen) {
    kept.insert(offer->kernels.begin(), offer->kernels.end());
    allotment.mean_slowdown *= std::pow(offer->slowdown, 1.0 / static_cast<double>(offers.size()));
    allotment.worst_slowdown = std::max(allotment.worst_slowdown, offer->slowdown);
  }
  allotment.kernels = kept.size();
  return allotment;
}

}  // namespace pyhip_aot::tools
