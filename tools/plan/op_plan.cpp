#include "tools/plan/op_plan.h"

#include "tools/package/occupancy.h"
#include "tools/package/package_writer.h"

namespace pyhip_aot::tools {

OpPlan::OpPlan(const CompiledOp& op) : op_(op) {
  for (const Key& options : op.option_combinations()) {
    groups_.push_back({{}, op.generals().entries(options)});
    for (const GeneralEntry& entry : groups_.back().generals) add(entry.config);
  }
}

void OpPlan::add(const Config& config) {
  if (!configs_.try_emplace(config.name, config).second) return;
  check_kernel_count(std::max(configs_.size(), kernels_.size()), op_.name());
  for (const std::optional<KernelInstance>& kernel : config.kernels) {
    if (!kernel) continue;
    const KernelInstance& known = kernels_.try_emplace(kernel->name, *kernel).first->second;
    if (known.spec != kernel->spec || known.constants != kernel->constants) {
      refuse("two different kernels would both be named {}; rename one", kernel->name);
    }
  }
}

const std::string& OpPlan::add_config_of(const Row& row) {
  if (row.variant.empty()) {
    const Config config = configure_row(row, op_);
    add(config);
    return configs_.at(config.name).name;
  }
  const Variant& variant = op_.variant(row.variant);
  const std::vector<int64_t> parameters = variant.parse_parameters(row.parameters);
  Values values;
  op_.evaluate(variant, parameters, row.key, row.cus, values);
  std::vector<int64_t> identity = parameters;
  for (const NamedNode& baked : variant.nodes().baked) identity.push_back(values[baked.node]);
  std::string& name = config_names_[{&variant, std::move(identity)}];
  if (name.empty()) {
    const Config config = variant.configure(parameters, values);
    add(config);
    name = config.name;
  }
  return name;
}

void OpPlan::add(const Row& row) {
  const std::string& config = add_config_of(row);
  std::vector<int64_t> point(row.key.begin(), row.key.begin() + op_.type().dim_count());
  point.push_back(row.cus);
  groups_[op_.resolve(row.key).group()].rows.push_back({std::move(point), config, row.source});
  ++row_count_;
}

void OpPlan::leave_out(const std::set<std::string>& kernels) {
  const auto is_out = [&](const std::optional<KernelInstance>& kernel) {
    return kernel && kernels.contains(lower(kernel->name));
  };
  const std::map<std::string, Config> all = std::exchange(configs_, {});
  kernels_.clear();
  config_names_.clear();
  for (const auto& [name, config] : all) {
    if (std::ranges::none_of(config.kernels, is_out)) add(config);
  }
  for (Group& group : groups_) {
    row_count_ -= std::erase_if(
        group.rows, [&](const IndexRow& row) { return !configs_.contains(row.config); });
    std::erase_if(group.generals,
                  [&](const GeneralEntry& entry) { return !configs_.contains(entry.config.name); });
  }
}

void OpPlan::describe_configs(format::IndexT& index) const {
  const Positions kernel_at = positions(kernels_);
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
  shards_.put_in(*index.provenance);
  index.provenance->device = op_.target().device;
  index.provenance->cus = op_.target().cus;
  index.provenance->capacity = describe_capacity(op_.target());
  index.generals_compete = op_.manifest().generals.empty();
  describe_configs(index);

  const Positions config_at = positions(configs_);
  // Options make many groups, most of which have the same general entries.
  std::map<std::vector<std::pair<uint32_t, uint16_t>>, size_t> list_at;
  for (const Group& group : groups_) {
    std::vector<std::pair<uint32_t, uint16_t>> list;
    list.reserve(group.generals.size());
    for (const GeneralEntry& entry : group.generals)
      list.emplace_back(config_at.at(entry.config.name), entry.when);
    const auto [first, is_new] = list_at.try_emplace(list, index.generals.size());
    for (size_t i = 0; is_new && i < list.size(); ++i)
      index.generals.emplace_back(list[i].first, list[i].second);
    index.groups.emplace_back(index.rows.size(), group.rows.size(), first->second, list.size());
    append_rows(group.rows, config_at, index);
  }
  return serialize(index);
}

OpPlan plan_rows(const CompiledOp& op, const std::vector<Row>& rows, Faults& faults) {
  OpPlan plan(op);
  for (const Row& row : rows) faults.attempt(row.where, [&] { plan.add(row); });
  return plan;
}

}  // namespace pyhip_aot::tools
