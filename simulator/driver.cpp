// The simulator as a device. Its memory is the host's, and a launch returns when it is done.
#include "runtime/drivers/driver.h"

#include <cstring>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "simulator/cluster_queue.h"
#include "simulator/module.h"
#include "simulator/runner.h"
#include "simulator/source/block.h"

namespace pyhip_aot::simulator {
namespace {

using runtime::fail;

struct Function {
  std::shared_ptr<Module> module;
  Kernel kernel;
};

// What a GPU's driver would refuse, and what on a GPU would go wrong with no error.
void check_launch(const runtime::KernelLaunch& launch, const sim_abi::KernelInfo& info,
                  bool is_cuda) {
  const auto refuse = [&](const auto&... cause) {
    fail(PYHIP_AOT_DRIVER_ERROR, "kernel ", launch.symbol, " cannot be launched: ", cause...);
  };
  if (launch.threads != info.threads || launch.threads == 0 || launch.threads > 1024) {
    refuse("it was built for ", info.threads, " threads and is given ", launch.threads);
  }
  if (launch.arguments.size() != info.argument_bytes) {
    refuse("it takes ", info.argument_bytes, " bytes of arguments and is given ",
           launch.arguments.size());
  }
  const auto [x, y, z] = launch.grid;
  if (x == 0 || y == 0 || z == 0 || x >= 1U << 31 || std::max(y, z) > (is_cuda ? 65535U : 65536U) ||
      (!is_cuda && uint64_t{x} * launch.threads > UINT32_MAX)) {
    refuse("a grid of ", x, " x ", y, " x ", z, " blocks is outside ", is_cuda ? "CUDA" : "HIP",
           "'s limits");
  }
  const auto [across, down, deep] = launch.cluster;
  const uint64_t blocks = uint64_t{across} * down * deep;
  if (blocks == 0 || blocks > (is_cuda ? 8 : 1) || x % across + y % down + z % deep != 0) {
    refuse("a cluster of ", across, " x ", down, " x ", deep,
           " blocks does not fit its grid or the target");
  }
}

class SimulatorDriver final : public runtime::Driver {
 public:
  explicit SimulatorDriver(std::string_view target)
      : architecture_(find_architecture(target)),
        info_{runtime::concat("simulated ", target), runtime::concat("sim-", target),
              runtime::concat("simulator ABI ", sim_abi::abi_version)} {}

  const runtime::DeviceInfo& info() const override { return info_; }
  bool checks_memory() const override { return true; }

  runtime::LoadedKernel load(const runtime::KernelImage& image, void* /*stream*/) override {
    const std::shared_ptr<Module> module = module_of(image.code);
    auto* function = new Function{module, module->find(image.symbol, architecture_)};
    return {module.get(), function};
  }

  void unload(const runtime::LoadedKernel& kernel,
              const runtime::Context& /*context*/) noexcept override {
    delete static_cast<Function*>(kernel.function);
  }

  void launch(const runtime::KernelLaunch& launch, void* /*stream*/) override {
    const Kernel& kernel = static_cast<const Function*>(launch.function)->kernel;
    check_launch(launch, kernel.info, architecture_.generation == Generation::kHopper);
    if (kernel.source_entry == nullptr) return run_template(kernel, launch);
    // A source has no way to reach a cluster's other blocks, and its atomics need one thread.
    runtime::KernelLaunch by_blocks = launch;
    by_blocks.cluster = {1, 1, 1};
    ClusterQueue queue(by_blocks);
    take_share<source::Block>(kernel, by_blocks, queue, {.launches = 1}, [] {});
    queue.throw_first_fault();
  }

  void fill(void* address, uint8_t value, uint64_t bytes, void* /*stream*/) override {
    std::memset(address, value, bytes);
  }

  void encode_tensor_map(const runtime::TensorMapRequest& request, std::byte* map) override {
    hopper::encode_tensor_map(request, map);
  }

  void move_tensor_map(void* base, std::byte* map) override { hopper::move_tensor_map(base, map); }

  std::vector<runtime::Counter> take_counters() override {
    const std::scoped_lock lock(mutex_);
    std::vector<runtime::Counter> taken;
    for (const CounterField& field : kCounterFields) {
      taken.push_back({field.name, std::exchange(counters_.*field.member, 0)});
    }
    return taken;
  }

 private:
  // A launch that proves long gets a thread on each other CPU.
  void run_template(const Kernel& kernel, const runtime::KernelLaunch& launch) {
    const auto long_from = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
    const uint64_t lanes =
        uint64_t{launch.threads} * launch.cluster[0] * launch.cluster[1] * launch.cluster[2];
    ClusterQueue queue(launch);
    std::vector<std::future<void>> helpers;
    take_share<Runner>(kernel, launch, queue, {.launches = 1}, [&] {
      if (!helpers.empty() || std::chrono::steady_clock::now() < long_from) return;
      while (helpers.size() + 1 <
             std::min({queue.left(), cpus_, kMostThreads, kMostStacks / lanes})) {
        helpers.push_back(std::async(
            std::launch::async, [&] { take_share<Runner>(kernel, launch, queue, {}, [] {}); }));
      }
    });
    for (std::future<void>& helper : helpers) helper.get();
    queue.throw_first_fault();
  }

  template <class ClusterRunner, class Between>
  void take_share(const Kernel& kernel, const runtime::KernelLaunch& launch, ClusterQueue& queue,
                  Counters counted, const Between& between) {
    std::unique_ptr<Stacks> stacks = take_stacks();
    queue.run(ClusterRunner(architecture_, kernel, launch, *stacks, counted), between);
    const std::scoped_lock lock(mutex_);
    for (const CounterField& field : kCounterFields)
      counters_.*field.member += counted.*field.member;
    idle_stacks_.push_back(std::move(stacks));
  }

  // An op's kernels all come with the same bytes, which stay put while any of them is loaded.
  std::shared_ptr<Module> module_of(std::span<const std::byte> code) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(modules_, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Module>& known = modules_[code.data()];
    std::shared_ptr<Module> module = known.lock();
    if (!module) known = module = std::make_shared<Module>(code);
    return module;
  }

  std::unique_ptr<Stacks> take_stacks() {
    const std::scoped_lock lock(mutex_);
    if (idle_stacks_.empty()) return std::make_unique<Stacks>();
    std::unique_ptr<Stacks> stacks = std::move(idle_stacks_.back());
    idle_stacks_.pop_back();
    return stacks;
  }

  // Each lane's stack is two mappings, of which Linux allows a process 65,530.
  static constexpr uint64_t kMostThreads = 8;
  static constexpr uint64_t kMostStacks = 4096;

  const uint64_t cpus_ = std::thread::hardware_concurrency();
  Architecture architecture_;
  const runtime::DeviceInfo info_;
  std::mutex mutex_;
  std::map<const std::byte*, std::weak_ptr<Module>> modules_;
  std::vector<std::unique_ptr<Stacks>> idle_stacks_;
  Counters counters_;
};

}  // namespace
}  // namespace pyhip_aot::simulator

extern "C" PYHIP_AOT_API pyhip_aot::runtime::Driver* pyhip_aot_sim_open_3(const char* target) {
  return new pyhip_aot::simulator::SimulatorDriver(target);
}
