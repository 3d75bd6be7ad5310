#include "tools/plan/row.h"

#include <algorithm>

namespace pyhip_aot::tools {

std::string_view name_of(format::Source source) { return kSources.at(static_cast<size_t>(source)); }

Config configure_row(const Row& row, const CompiledOp& op) {
  if (!row.variant.empty()) {
    const Variant& variant = op.variant(row.variant);
    return op.configure(variant, variant.parse_parameters(row.parameters), row.key, row.cus);
  }
  const std::vector<Candidate> candidates = op.candidates(row.key, row.cus);
  if (candidates.empty()) refuse("no variant can run {}", op.to_text(row.key));
  return op.configure(*candidates[0].variant, candidates[0].parameters, row.key, row.cus);
}

void assign(Row& row, const Variant& variant, std::span<const int64_t> parameters) {
  row.variant = variant.spec().name;
  row.parameters = variant.spell_parameters(parameters);
  row.source = format::Source::Model;
  row.us.reset();
  row.device.clear();
  row.digest.clear();
}

void sort_rows(std::vector<Row>& rows) {
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    return std::tie(a.key, a.cus) < std::tie(b.key, b.cus);
  });
}

}  // namespace pyhip_aot::tools
