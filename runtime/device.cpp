#include "runtime/device.h"

#include "runtime/error.h"

namespace pyhip_aot::runtime {

Device::Device(std::shared_ptr<const Package> package, std::unique_ptr<Driver> driver,
               const pyhip_aot_device_options& options)
    : package_(std::move(package)),
      driver_(std::move(driver)),
      target_(package_->target_for(driver_->info().target_id)) {
  if (options.max_cus < 0) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, "max_cus is ", options.max_cus,
         "; give a count, or 0 for all");
  }
  // With no hardware behind the device, the cap is simply the count to assume.
  const int64_t present = driver_->info().cus;
  if (options.max_cus == 0) {
    controls_.cus = present > 0 ? present : described_cus();
  } else {
    controls_.cus = present > 0 ? std::min<int64_t>(present, options.max_cus) : options.max_cus;
  }
  controls_.max_workspace_bytes = options.max_workspace_bytes;
  controls_.force_general = options.force_general != 0;
  for (size_t i = 0; i < options.banned_count; ++i) {
    if (options.banned == nullptr || options.banned[i] == nullptr) {
      fail(PYHIP_AOT_INVALID_ARGUMENT, "banned[", i, "] is null; give banned_count names");
    }
    controls_.banned.emplace_back(options.banned[i]);
  }
  check_banned_names();
  if (options.on_miss != nullptr || options.miss_log != nullptr) {
    misses_.emplace(options, target_, controls_.cus);
  }
}

int64_t Device::described_cus() const {
  for (const format::SectionEntry* entry : package_->entries()) {
    if (view(entry->target()) == target_) {
      return Section(package_, *entry).index().provenance()->cus();
    }
  }
  return 0;
}

// A misspelt ban would leave the bad kernel running.
void Device::check_banned_names() const {
  std::vector<std::string> unknown = controls_.banned;
  for (const format::SectionEntry* entry : package_->entries()) {
    if (unknown.empty() || view(entry->target()) != target_) continue;
    const Section section(package_, *entry);
    std::erase_if(unknown, [&](const std::string& name) {
      return section.find_kernel(name) >= 0 || section.find_config(name) >= 0;
    });
  }
  if (unknown.empty()) return;
  fail(PYHIP_AOT_INVALID_ARGUMENT, "cannot ban ", unknown.front(), ": ", package_->name(),
       " has no such kernel or configuration for ", target_, "; `pyhip-aot list` shows the names");
}

Op& Device::op(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  for (Op& op : ops_) {
    if (op.section().op() == name) return op;
  }
  return ops_.emplace_back(Section(package_, package_->entry(target_, name)), *driver_, controls_,
                           misses_ ? &*misses_ : nullptr);
}

}  // namespace pyhip_aot::runtime
