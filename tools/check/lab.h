// Runs trials in a child process, so that a kernel that faults or hangs is a result like any other.
// The calling process must not have opened a GPU driver, since that does not survive a fork.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/drivers/driver.h"
#include "tools/check/reference.h"
#include "tools/support/worker.h"

namespace pyhip_aot::tools {

struct DeviceDescription {
  std::string name;  // "cuda:0"
  runtime::DeviceInfo info;
};

// An empty name is the first GPU. Refuses with the driver's reason.
DeviceDescription describe_device(const std::string& name);

// The first GPU if the package has GPU code and there is one, and otherwise the simulator.
DeviceDescription choose_device(const std::string& name, const runtime::Package& package);

struct Experiment {
  std::string op;
  std::string problem;
  Inputs inputs;

  bool operator==(const Experiment&) const = default;
};

struct Finding {
  enum class Outcome : uint8_t { kPassed, kWrong, kFaulted, kHung };

  Outcome outcome = Outcome::kFaulted;
  std::string detail = {};
  std::string config = {};
  double error = 0;
  double us = 0;
  std::map<std::string, int64_t> counters = {};  // the simulator's

  bool passed() const { return outcome == Outcome::kPassed; }
};

std::string_view name_of(Finding::Outcome outcome);

struct LabSettings {
  std::string device;
  std::vector<fs::path> references;
  int max_cus = 0;
  double timeout_seconds = 0;  // for one check or timing; 0 picks one to suit the device
};

class Lab {
 public:
  Lab(std::shared_ptr<const runtime::Package> package, LabSettings settings);
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;
  ~Lab();

  // Makes the inputs and the expected outputs, unless they are the last ones made. Says whether it
  // was done in time, and refuses with the reason if it cannot be done.
  bool prepare(const Experiment& experiment, Worker::Seconds timeout);

  // An empty `config` is whatever the runtime selects.
  Finding check(const Experiment& experiment, const std::string& config);
  Finding time(const Experiment& experiment, const std::string& config, int replays);

 private:
  class Child;

  Finding attempt(const Experiment& experiment, const Worker::Message& request);

  LabSettings settings_;
  std::unique_ptr<Child> child_;  // does its work only on the other side of the fork
  Worker worker_;
  std::optional<Experiment> prepared_;
};

}  // namespace pyhip_aot::tools
