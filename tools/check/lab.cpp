#include "tools/check/lab.h"

#include <array>

#include "runtime/device.h"
#include "tools/check/trial.h"
#include "tools/support/text.h"

namespace pyhip_aot::tools {
namespace {

using Message = Worker::Message;
using Outcome = Finding::Outcome;

constexpr Worker::Seconds kPatience(3600);
constexpr double kGpuTimeoutSeconds = 20;

// A reply starts with one of these.
const std::string kDone = "done";
const std::string kFailed = "failed";

template <class Body>
Message answer_with(Body body) {
  try {
    Message message = body();
    message.insert(message.begin(), kDone);
    return message;
  } catch (const Error& error) {
    return {kFailed, error.what(), std::to_string(error.status())};
  } catch (const std::bad_alloc&) {
    return {kFailed, "out of host memory; use a smaller problem",
            std::to_string(PYHIP_AOT_OUT_OF_MEMORY)};
  }
}

pyhip_aot_status status_of(const Message& failure) {
  return static_cast<pyhip_aot_status>(std::stoi(failure[2]));
}

Message expect_done(const Worker::Reply& reply, std::string_view task) {
  if (reply.outcome == Worker::Outcome::kTimedOut) refuse("{} did not finish", task);
  if (reply.outcome == Worker::Outcome::kDied) refuse("{} crashed with {}", task, reply.message[0]);
  if (reply.message[0] == kFailed) throw Error(status_of(reply.message), reply.message[1]);
  return {reply.message.begin() + 1, reply.message.end()};
}

}  // namespace

DeviceDescription describe_device(const std::string& name) {
  Worker worker([&](const Message& /*request*/) {
    return answer_with([&] {
      const runtime::DeviceInfo info = runtime::open_driver(name)->info();
      const char* first_gpu = info.target_id.starts_with("sm_") ? "cuda:0" : "hip:0";
      return Message{name.empty() ? first_gpu : name, info.name, info.target_id, info.driver,
                     std::to_string(info.cus)};
    });
  });
  const Message reply = expect_done(worker.ask({"describe"}, kPatience), "opening the device");
  return {reply[0], {reply[1], reply[2], reply[3], std::stoi(reply[4])}};
}

DeviceDescription choose_device(const std::string& name, const runtime::Package& package) {
  if (!name.empty()) return describe_device(name);
  std::string simulated;
  bool has_gpu_code = false;
  for (const format::SectionEntry* entry : package.entries()) {
    const std::string target = entry->target()->str();
    has_gpu_code |= !target.starts_with("sim-");
    if (target.starts_with("sim-")) simulated = "sim:" + target.substr(target.find('-') + 1);
  }
  try {
    if (has_gpu_code || simulated.empty()) return describe_device("");
  } catch (const Error& error) {
    if (simulated.empty()) {
      refuse(
          "{} has GPU code alone; with no GPU, use the simulator's package, such as build/sim.pkg "
          "({})",
          package.name(), error.what());
    }
  }
  return describe_device(simulated);
}

std::string_view name_of(Outcome outcome) {
  static constexpr std::array<std::string_view, 4> kNames = {"passed", "wrong", "faulted", "hung"};
  return kNames.at(static_cast<size_t>(outcome));
}

class Lab::Child {
 public:
  Child(std::shared_ptr<const runtime::Package> package, const LabSettings& settings)
      : package_(std::move(package)), settings_(settings) {}

  Message answer(const Message& request) {
    return answer_with([&]() -> Message {
      if (request[0] == "prepare") {
        prepare({request[1], request[2], {std::stoull(request[3]), request[4] == "1"}});
        return {};
      }
      const pyhip_aot_selection selection = trial_->select(request[1]);
      if (request[0] == "time") {
        return {selection.config, "", "0",
                sprint("{}", trial_->time(selection, std::stoi(request[2])))};
      }
      device_->driver().take_counters();
      const Verdict verdict = trial_->check(selection);
      Message reply = {selection.config, verdict.fault, sprint("{}", verdict.error), "0"};
      for (const runtime::Counter& counter : device_->driver().take_counters()) {
        reply.insert(reply.end(), {counter.name, std::to_string(counter.value)});
      }
      return reply;
    });
  }

 private:
  void prepare(const Experiment& experiment) {
    if (!device_) {
      pyhip_aot_device_options options = PYHIP_AOT_DEVICE_OPTIONS_INIT;
      options.max_cus = settings_.max_cus;
      device_ = std::make_unique<runtime::Device>(package_, runtime::open_driver(settings_.device),
                                                  options);
      bench_ = Workbench::open(settings_.device);
    }
    runtime::Op& op = device_->op(experiment.op);
    trial_.reset();
    trial_ = std::make_unique<Trial>(*bench_, op, op.type().parse(experiment.problem),
                                     settings_.references, experiment.inputs);
  }

  std::shared_ptr<const runtime::Package> package_;
  const LabSettings& settings_;
  std::unique_ptr<Workbench> bench_;
  std::unique_ptr<runtime::Device> device_;
  std::unique_ptr<Trial> trial_;
};

Lab::Lab(std::shared_ptr<const runtime::Package> package, LabSettings settings)
    : settings_(std::move(settings)),
      child_(std::make_unique<Child>(std::move(package), settings_)),
      worker_([this](const Message& request) { return child_->answer(request); }) {
  if (settings_.timeout_seconds <= 0) {
    settings_.timeout_seconds =
        is_simulator(settings_.device) ? kPatience.count() : kGpuTimeoutSeconds;
  }
}

Lab::~Lab() = default;

bool Lab::prepare(const Experiment& experiment, Worker::Seconds timeout) {
  if (prepared_ == experiment && worker_.is_running()) return true;
  prepared_.reset();
  const Worker::Reply reply =
      worker_.ask({"prepare", experiment.op, experiment.problem,
                   std::to_string(experiment.inputs.seed), experiment.inputs.exact ? "1" : "0"},
                  timeout);
  if (reply.outcome == Worker::Outcome::kTimedOut) return false;
  if (reply.message[0] != kDone) worker_.stop();
  expect_done(reply, sprint("preparing {} {}", experiment.op, experiment.problem));
  prepared_ = experiment;
  return true;
}

Finding Lab::attempt(const Experiment& experiment, const Message& request) {
  if (!prepare(experiment, kPatience))
    refuse("preparing {} {} did not finish", experiment.op, experiment.problem);
  const std::string& config = request[1];
  const Worker::Reply reply = worker_.ask(request, Worker::Seconds(settings_.timeout_seconds));
  const Message& message = reply.message;
  if (reply.outcome == Worker::Outcome::kTimedOut) {
    return {Outcome::kHung, sprint("it did not finish in {} s", settings_.timeout_seconds), config};
  }
  if (reply.outcome == Worker::Outcome::kDied)
    return {Outcome::kFaulted, "the process died with " + message[0], config};
  if (message[0] == kFailed) {
    if (status_of(message) != PYHIP_AOT_DRIVER_ERROR) throw Error(status_of(message), message[1]);
    worker_.stop();  // after a fault, a GPU's context fails every call
    return {Outcome::kFaulted, message[1], config};
  }
  Finding finding = {message[2].empty() ? Outcome::kPassed : Outcome::kWrong, message[2],
                     message[1], parse_real(message[3]).value_or(0),
                     parse_real(message[4]).value_or(0)};
  for (size_t i = 5; i + 1 < message.size(); i += 2)
    finding.counters[message[i]] = std::stoll(message[i + 1]);
  if (!finding.passed()) prepared_.reset();  // it may have damaged the inputs too
  return finding;
}

Finding Lab::check(const Experiment& experiment, const std::string& config) {
  return attempt(experiment, {"check", config});
}

Finding Lab::time(const Experiment& experiment, const std::string& config, int replays) {
  return attempt(experiment, {"time", config, std::to_string(replays)});
}

}  // namespace pyhip_aot::tools
