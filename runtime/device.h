// A package bound to a device and a caller's controls: what a pyhip_aot_device is.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "runtime/op.h"

struct pyhip_aot_device {};

namespace pyhip_aot::runtime {

class Device : public pyhip_aot_device {
 public:
  Device(std::shared_ptr<const Package> package, std::unique_ptr<Driver> driver,
         const pyhip_aot_device_options& options);

  const std::string& target() const { return target_; }
  int64_t cus() const { return controls_.cus; }
  Driver& driver() const { return *driver_; }

  Op& op(std::string_view name);

 private:
  int64_t described_cus() const;
  void check_banned_names() const;

  std::shared_ptr<const Package> package_;
  std::unique_ptr<Driver> driver_;
  std::string target_;
  Controls controls_;
  std::optional<MissReporter> misses_;
  std::mutex mutex_;
  std::list<Op> ops_;  // last, so that the ops go before the driver does
};

}  // namespace pyhip_aot::runtime
