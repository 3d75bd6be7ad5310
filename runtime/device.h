// A package bound to a device and a caller's controls: what a pyhip_aot_device is.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "runtime/op.h"

struct pyhip_aot_device {};

namespace pyhip_aot::runtime {

// Packages, the lowest first.
using Layers = std::vector<std::shared_ptr<const Package>>;

class Device : public pyhip_aot_device {
 public:
  // Layers with no code for the device are passed over, as long as one has some.
  Device(const Layers& layers, std::unique_ptr<Driver> driver,
         const pyhip_aot_device_options& options);
  Device(std::shared_ptr<const Package> package, std::unique_ptr<Driver> driver,
         const pyhip_aot_device_options& options)
      : Device(Layers{std::move(package)}, std::move(driver), options) {}

  const std::string& target() const { return target_; }
  int64_t cus() const { return controls_.cus; }
  Driver& driver() const { return *driver_; }

  Op& op(std::string_view name);
  const char* op_name(size_t index) const;  // null past the last

 private:
  // A section that serves the device, not yet verified.
  struct Offer {
    std::shared_ptr<const Package> package;
    const format::SectionEntry* entry;

    Section open() const { return {package, *entry}; }
  };

  void gather_offers(const Layers& layers);
  void check_banned_names() const;

  std::vector<Offer> offers_;  // the lowest layer's first
  std::vector<const char*> op_names_;
  std::unique_ptr<Driver> driver_;
  std::string target_;
  Controls controls_;
  std::optional<MissReporter> misses_;
  // For each of op_names_, its layers from the uppermost down. Last, so that the ops go before the
  // driver does.
  std::vector<Once<std::list<Op>>> ops_;
};

}  // namespace pyhip_aot::runtime
