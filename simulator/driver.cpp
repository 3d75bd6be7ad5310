// The simulator as a device. Its memory is the host's, and a launch returns when it is done.
#include "runtime/drivers/driver.h"

#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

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

template <class ClusterRunner>
void run_grid(ClusterRunner runner, const runtime::KernelLaunch& launch) {
  for (uint32_t z = 0; z < launch.grid[2]; z += launch.cluster[2]) {
    for (uint32_t y = 0; y < launch.grid[1]; y += launch.cluster[1]) {
      for (uint32_t x = 0; x < launch.grid[0]; x += launch.cluster[0]) runner.run({x, y, z});
    }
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
    std::unique_ptr<Stacks> stacks = take_stacks();
    Counters counted{.launches = 1};
    if (kernel.source_entry == nullptr) {
      run_grid(Runner(architecture_, kernel, launch, *stacks, counted), launch);
    } else {
      runtime::KernelLaunch by_blocks = launch;  // a source has no way to reach a cluster's others
      by_blocks.cluster = {1, 1, 1};
      run_grid(source::Block(architecture_, kernel, by_blocks, *stacks, counted), by_blocks);
    }
    const std::scoped_lock lock(mutex_);
    for (const CounterField& field : kCounterFields)
      counters_.*field.member += counted.*field.member;
    idle_stacks_.push_back(std::move(stacks));
  }

  void fill(void* address, uint8_t value, uint64_t bytes, void* /*stream*/) override {
    std::memset(address, value, bytes);
  }

  void encode_tensor_map(const runtime::TensorMapRequest& request, std::byte* map) override {
    hopper::encode_tensor_map(request, map);
  }

  std::vector<runtime::Counter> take_counters() override {
    const std::scoped_lock lock(mutex_);
    std::vector<runtime::Counter> taken;
    for (const CounterField& field : kCounterFields) {
      taken.push_back({field.name, std::exchange(counters_.*field.member, 0)});
    }
    return taken;
  }

 private:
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

  Architecture architecture_;
  const runtime::DeviceInfo info_;
  std::mutex mutex_;
  std::map<const std::byte*, std::weak_ptr<Module>> modules_;
  std::vector<std::unique_ptr<Stacks>> idle_stacks_;
  Counters counters_;
};

}  // namespace
}  // namespace pyhip_aot::simulator

extern "C" PYHIP_AOT_API pyhip_aot::runtime::Driver* pyhip_aot_sim_open_2(const char* target) {
  return new pyhip_aot::simulator::SimulatorDriver(target);
}
