#include "tools/tune/search.h"

#include <algorithm>
#include <map>

#include "tools/plan/generals.h"

namespace pyhip_aot::tools {
namespace {

// The model is not this far out, so a candidate predicted slower by more cannot win.
constexpr int64_t kHopeless = 3;
constexpr size_t kVariantShare = 8;  // each variant has at least this fraction of the places

std::optional<Contender> best_general_entry(const CompiledOp& op, const Row& row) {
  std::optional<Contender> best;
  for (const GeneralEntry& entry : op.generals().entries(row.key)) {
    const Config& config = entry.config;
    const std::optional<int64_t> ns =
        op.predict_ns(*config.variant, config.parameters, row.key, row.cus);
    if (ns && (!best || *ns < best->predicted_ns))
      best = {op.configure(*config.variant, config.parameters, row.key, row.cus), *ns};
  }
  return best;
}

}  // namespace

std::vector<Contender> choose_contenders(const CompiledOp& op, const Row& row, size_t count) {
  const std::vector<Candidate> ranked = op.candidates(row.key, row.cus);
  std::vector<bool> is_chosen(ranked.size(), count == SIZE_MAX);
  std::map<const Variant*, size_t> seen;
  size_t chosen = 0;
  for (const bool is_for_share : {true, false}) {
    for (size_t i = 0; i < ranked.size() && chosen < count; ++i) {
      if (ranked[i].predicted_ns / kHopeless > ranked[0].predicted_ns) break;
      if (is_chosen[i] || (is_for_share && seen[ranked[i].variant]++ > count / kVariantShare))
        continue;
      is_chosen[i] = true;
      ++chosen;
    }
  }

  std::vector<Contender> contenders;
  if (!row.variant.empty()) {
    const Variant& variant = op.variant(row.variant);
    const std::vector<int64_t> parameters = variant.parse_parameters(row.parameters);
    if (const std::optional<int64_t> ns = op.predict_ns(variant, parameters, row.key, row.cus)) {
      contenders.push_back({op.configure(variant, parameters, row.key, row.cus), *ns});
    }
  }
  for (size_t i = 0; i < ranked.size(); ++i) {
    if (!is_chosen[i]) continue;
    Config config = op.configure(*ranked[i].variant, ranked[i].parameters, row.key, row.cus);
    if (contenders.empty() || config.name != contenders[0].config.name) {
      contenders.push_back({std::move(config), ranked[i].predicted_ns});
    }
  }
  // The general entry is always built, and a row must not be worse than having none.
  const std::optional<Contender> general = best_general_entry(op, row);
  const auto is_it = [&](const Contender& other) {
    return other.config.name == general->config.name;
  };
  if (general && std::ranges::none_of(contenders, is_it)) contenders.push_back(*general);
  return contenders;
}

}  // namespace pyhip_aot::tools
