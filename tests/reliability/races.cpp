// Built with ThreadSanitizer, as is its copy of the runtime: threads race on everything that is
// made at a first use, and then on the caches.
#include <array>
#include <atomic>
#include <barrier>
#include <thread>

#include "tests/reliability/support.h"

namespace pyhip_aot::testing {
namespace {

constexpr int kThreads = 32;
constexpr int kRounds = 5;
constexpr int kLaunches = 60;
constexpr size_t kKernels = 3;
constexpr std::array kProblems = {"rows=4 cols=2048", "rows=100 cols=512 sign=minus",
                                  "rows=1 cols=3"};

void launch_many(const Device& device, int thread, bool computes) {
  std::vector<float> x(100 * 512, 1);
  std::vector<float> y(x.size());
  alignas(16) std::array<std::byte, 256> workspace = {};
  const Op op = device.op("scale");
  if (thread % 8 == 7) op.preload(op.problem("cols=2048"), {"rows", 1, 8});
  for (int i = 0; i < kLaunches; ++i) {
    const size_t which = (thread / 4 + i) % kProblems.size();
    Problem problem = op.problem(kProblems[which]);
    op.set(problem, "factor", i % 7);
    if (which == 2) op.set(problem, "cols", i + 1);  // misses, which several threads meet at once
    op.select(problem).launch({x.data(), y.data()}, {workspace.data(), workspace.size()});
    require(!computes || std::abs(y[0]) == static_cast<float>(i % 7), "the result is right");
  }
}

void race() {
  const stand_in::State& hip = kHip.fresh_state();
  const stand_in::State& cuda = kCuda.fresh_state();
  {
    std::atomic<int> misses = 0;
    const auto count = [](void* counter, const char*, const char*, pyhip_aot_match) {
      static_cast<std::atomic<int>*>(counter)->fetch_add(1, std::memory_order_relaxed);
    };
    const Package package(kPackage);
    std::vector<Device> devices;
    for (const char* name : {"hip:0", "hip:1", "cuda:0", "cuda:1"})
      devices.emplace_back(package, name, DeviceOptions{.on_miss = count, .user_data = &misses});
    std::barrier start(kThreads);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        start.arrive_and_wait();
        if (thread % 8 == 5) Device(package, "target:gfx942").op("scale");
        launch_many(devices[thread % 4], thread, thread % 4 < 2);
      });
    }
    threads.clear();
    require(hip.modules.size() == 2 * kKernels && cuda.modules.size() == 2 * kKernels,
            "each kernel is loaded once a device");
    require(misses >= 4 * kLaunches && misses <= 4 * (kLaunches + 2), "each miss is reported once");
  }
  require(modules_loaded(hip) + modules_loaded(cuda) == 0, "closing unloads every module");
}

}  // namespace
}  // namespace pyhip_aot::testing

int main() try {
  for (int round = 0; round < pyhip_aot::testing::kRounds; ++round) pyhip_aot::testing::race();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
