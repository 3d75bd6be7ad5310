#include "runtime/device.h"

#include "runtime/error.h"

namespace pyhip_aot::runtime {

Device::Device(const Layers& layers, std::unique_ptr<Driver> driver,
               const pyhip_aot_device_options& options)
    : driver_(std::move(driver)) {
  if (layers.size() > kMaxLayers) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, "a device takes at most ", kMaxLayers,
         " layers; join some with `pyhip-aot merge`");
  }
  gather_offers(layers);
  ops_ = std::vector<Once<std::list<Op>>>(op_names_.size());
  if (options.max_cus < 0) {
    fail(PYHIP_AOT_INVALID_ARGUMENT, "max_cus is ", options.max_cus,
         "; give a count, or 0 for all");
  }
  // With no hardware behind the device, the cap is simply the count to assume.
  const int64_t present = driver_->info().cus;
  if (options.max_cus == 0) {
    controls_.cus = present > 0 ? present : offers_.front().open().index().provenance()->cus();
  } else {
    controls_.cus = present > 0 ? std::min<int64_t>(present, options.max_cus) : options.max_cus;
  }
  controls_.largest_cluster = std::min<int64_t>(controls_.cus, driver_->info().largest_cluster);
  controls_.overlaps_launches = options.no_dependent_launch == 0;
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

void Device::gather_offers(const Layers& layers) {
  const std::string& device_id = driver_->info().target_id;
  for (const std::shared_ptr<const Package>& package : layers) {
    const auto serves = [&](const format::SectionEntry* entry) {
      return target_serves(view(entry->target()), device_id);
    };
    if (std::none_of(package->entries().begin(), package->entries().end(), serves)) continue;
    target_ = package->target_for(device_id);
    for (const format::SectionEntry* entry : package->entries()) {
      if (view(entry->target()) != target_) continue;
      offers_.push_back({package, entry});
      const auto is_known = [&](const char* name) { return name == view(entry->op()); };
      if (std::ranges::none_of(op_names_, is_known)) op_names_.push_back(entry->op()->c_str());
    }
  }
  if (offers_.empty()) layers.front()->target_for(device_id);  // fails, saying what it does hold
}

// A misspelt ban would leave the bad kernel running.
void Device::check_banned_names() const {
  std::vector<std::string> unknown = controls_.banned;
  for (const Offer& offer : offers_) {
    if (unknown.empty()) return;
    const Section section = offer.open();
    std::erase_if(unknown, [&](const std::string& name) {
      return section.find_kernel(name) >= 0 || section.find_config(name) >= 0;
    });
  }
  if (unknown.empty()) return;
  fail(PYHIP_AOT_INVALID_ARGUMENT, "cannot ban ", unknown.front(), ": ",
       offers_.front().package->name(), " has no such kernel or configuration for ", target_,
       "; `pyhip-aot list` shows the names");
}

Op& Device::op(std::string_view name) {
  const auto known = std::ranges::find(op_names_, name);
  if (known == op_names_.end()) {
    std::string held;
    for (const char* op : op_names_) append_listed(held, op);
    offers_.front().package->fail_missing_op(target_, name, held);
  }
  const auto open_layers = [&] {
    auto layers = std::make_unique<std::list<Op>>();
    for (const Offer& offer : offers_) {
      if (view(offer.entry->op()) != name) continue;
      layers->emplace_front(offer.open(), *driver_, controls_, misses_ ? &*misses_ : nullptr,
                            layers->empty() ? nullptr : &layers->front());
    }
    return layers;
  };
  return ops_[known - op_names_.begin()].get(open_layers).front();
}

const char* Device::op_name(size_t index) const {
  return index < op_names_.size() ? op_names_[index] : nullptr;
}

}  // namespace pyhip_aot::runtime
