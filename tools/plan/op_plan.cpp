#include "tools/plan/op_plan.h"

#include <algorithm>

#include "runtime/select/row_tree.h"
#include "tools/pack/package_writer.h"

namespace pyhip_aot::tools {
namespace {

template <class Map>
std::map<std::string, uint32_t> positions(const Map& sorted) {
  std::map<std::string, uint32_t> result;
  for (const auto& entry : sorted) result.emplace_hint(result.end(), entry.first, result.size());
  return result;
}

}  // namespace

OpPlan::OpPlan(const CompiledOp& op) : op_(op) {
  for (const Key& options : op.option_combinations()) {
    groups_.push_back({{}, op.general_entries(options)});
    for (const GeneralEntry& entry : groups_.back().generals) add(entry.config);
  }
}

void OpPlan::add(const Config& config) {
  if (!configs_.try_emplace(config.name, config).second) return;
  for (const std::optional<KernelInstance>& kernel : config.kernels) {
    if (!kernel) continue;
    const KernelInstance& known = kernels_.try_emplace(kernel->name, *kernel).first->second;
    if (known.spec != kernel->spec || known.constants != kernel->constants) {
      refuse("two different kernels would both be named {}; rename one", kernel->name);
    }
  }
}

void OpPlan::add(const Row& row, const Config& config) {
  add(config);
  std::vector<int64_t> point(row.key.begin(), row.key.begin() + op_.type().dim_count());
  point.push_back(row.cus);
  groups_[op_.resolve(row.key).group()].rows.push_back({point, config.name, row.source});
  ++row_count_;
}

void OpPlan::arrange_as_tree(std::span<PlannedRow> rows) {
  if (rows.empty()) return;
  const size_t axes = rows[0].point.size();
  size_t widest = 0;
  int64_t widest_spread = -1;
  for (size_t axis = 0; axis < axes; ++axis) {
    const auto [low, high] =
        std::ranges::minmax_element(rows, {}, [&](auto& r) { return r.point[axis]; });
    const int64_t spread =
        runtime::axis_distance(low->point[axis], high->point[axis], axis + 1 == axes);
    if (spread > widest_spread) std::tie(widest, widest_spread) = std::pair(axis, spread);
  }
  // A total order, so that the same rows give the same bytes however the table lists them.
  const size_t middle = rows.size() / 2;
  std::ranges::nth_element(
      rows, rows.begin() + static_cast<ptrdiff_t>(middle), [&](auto& a, auto& b) {
        return std::tie(a.point[widest], a.point) < std::tie(b.point[widest], b.point);
      });
  rows[middle].split_axis = widest;
  arrange_as_tree(rows.first(middle));
  arrange_as_tree(rows.subspan(middle + 1));
}

void OpPlan::describe_configs(format::IndexT& index) const {
  const std::map<std::string, uint32_t> kernel_at = positions(kernels_);
  std::map<const Variant*, uint32_t> variant_at;
  for (const auto& [name, config] : configs_) {
    const auto [variant, is_new] = variant_at.try_emplace(config.variant, variant_at.size());
    if (is_new) index.variants.push_back(config.variant->describe());
    format::ConfigT& out = *index.configs.emplace_back(std::make_unique<format::ConfigT>());
    out.name = name;
    out.variant = variant->second;
    out.parameters = config.parameters;
    out.constants = config.constants;
    out.main_kernel = kernel_at.at(config.main_kernel);
    for (const std::optional<KernelInstance>& kernel : config.kernels) {
      out.kernels.push_back(kernel ? static_cast<int32_t>(kernel_at.at(kernel->name)) : -1);
    }
  }
  for (const auto& [name, kernel] : kernels_) {
    index.kernels.emplace_back(std::make_unique<format::KernelT>())->name = name;
  }
}

std::string OpPlan::draft_index() const {
  format::IndexT index;
  index.signature.reset(op_.type().signature().UnPack());
  index.provenance = std::make_unique<format::ProvenanceT>();
  index.provenance->device = op_.target().device;
  index.provenance->cus = op_.target().cus;
  describe_configs(index);

  const std::map<std::string, uint32_t> config_at = positions(configs_);
  for (const Group& group : groups_) {
    index.groups.emplace_back(index.rows.size(), group.rows.size(), index.generals.size(),
                              group.generals.size());
    std::vector<PlannedRow> rows = group.rows;
    arrange_as_tree(rows);
    for (const PlannedRow& row : rows) {
      index.rows.emplace_back(config_at.at(row.config), row.source, row.split_axis);
      index.row_keys.insert(index.row_keys.end(), row.point.begin(), row.point.end());
    }
    for (const GeneralEntry& entry : group.generals) {
      index.generals.emplace_back(config_at.at(entry.config.name), entry.when);
    }
  }
  return serialize(index);
}

OpPlan plan_table(const CompiledOp& op, const fs::path& db, Faults& faults) {
  OpPlan plan(op);
  for (const Row& row : read_table(table_path(db, op), op, faults)) {
    faults.attempt(row.where, [&] { plan.add(row, configure_row(row, op)); });
  }
  return plan;
}

}  // namespace pyhip_aot::tools
