#include "tools/tune/candidate_package.h"

namespace pyhip_aot::tools {
namespace {

OpPlan plan_without(const CompiledOp& op, const std::vector<Config>& configs,
                    const std::set<std::string>& kernels) {
  OpPlan plan(op);
  const auto is_excluded = [&](const std::optional<KernelInstance>& k) {
    return k && kernels.contains(k->name);
  };
  for (const Config& config : configs) {
    if (std::ranges::none_of(config.kernels, is_excluded)) plan.add(config);
  }
  return plan;
}

}  // namespace

CandidatePackage::CandidatePackage(const Catalog& catalog, const BuildSettings& settings,
                                   const CompiledOp& op, const std::vector<Config>& configs,
                                   Clock::time_point deadline) {
  Builder builder(catalog, settings);
  const auto generate = [&](const OpPlan& plan) {
    builder.plan(std::array{&plan});
    builder.generate();
  };
  const OpPlan whole = plan_without(op, configs, {});
  generate(whole);
  const std::set<std::string> failed = builder.try_compiling(whole, deadline);
  if (Clock::now() >= deadline) return;
  if (!failed.empty()) generate(plan_without(op, configs, failed));
  builder.build(op.target());
  // The open file keeps these bytes even when the next build replaces the file.
  package_ = runtime::Package::open(builder.package_of(op.target()));
  section_.emplace(package_, package_->entry(op.target().name, op.name()));
}

std::set<std::string> CandidatePackage::spilling_kernels() const {
  std::set<std::string> names;
  if (!section_) return names;
  for (const format::Kernel* kernel : *section_->index().kernels()) {
    if (kernel->spills() > 0) names.insert(kernel->name()->str());
  }
  return names;
}

std::string CandidatePackage::digest(const std::string& config) const {
  const int position = section_ ? section_->find_config(config) : -1;
  if (!section_ || position < 0) return "";
  const format::Index& index = section_->index();
  std::vector<uint64_t> digests;
  for (const int32_t kernel : *index.configs()->Get(position)->kernels()) {
    if (kernel >= 0) digests.push_back(index.kernels()->Get(kernel)->digest());
  }
  // The letter keeps a spreadsheet from taking it for a number.
  return sprint("x{:012x}", runtime::checksum(std::as_bytes(std::span(digests))) >> 16);
}

}  // namespace pyhip_aot::tools
