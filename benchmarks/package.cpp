// Times reading a package: package_benchmark PKG
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>

#include "runtime/device.h"

namespace pyhip_aot::runtime {
namespace {

// The best of several, since other work on the machine only ever adds time.
template <class Body>
double best_us(int rounds, Body body) {
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (int round = 0; round < rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    body();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

double resident_megabytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  double kilobytes = 0;
  for (std::string word; rollup >> word && word != "Rss:";) {
  }
  rollup >> kilobytes;
  return kilobytes / 1000;
}

void time_reading(const std::string& path) {
  resident_megabytes();  // so that its own pages are not counted
  const double before = resident_megabytes();
  std::shared_ptr<const Package> package;
  const double first_us = best_us(1, [&] { package = Package::open(path); });
  const double opened = resident_megabytes();
  std::printf("open, the process's first: %.0f µs, %.2f MB\n", first_us, opened - before);
  std::printf("open and close: %.0f µs\n", best_us(100, [&] { Package::open(path); }));

  const auto find_ops = [&] {
    const format::SectionEntry& entry = *package->entries().Get(0);
    auto device = std::make_unique<Device>(Package::open(path),
                                           open_driver("target:" + entry.target()->str()),
                                           pyhip_aot_device_options PYHIP_AOT_DEVICE_OPTIONS_INIT);
    device->op(view(entry.op()));
    return device;
  };
  const auto device = find_ops();
  const double op_megabytes = resident_megabytes() - opened;
  std::printf("find the first op: %.2f ms, %.1f MB\n", best_us(10, find_ops) / 1000, op_megabytes);

  std::vector<double> times;
  for (const format::SectionEntry* entry : package->entries()) {
    const Section section(package, *entry);
    const size_t first = times.size();
    times.resize(first + section.index().images()->size(), 1e9);
    // Round by round, so that a frame is not still in the caches from the last try.
    for (int round = 0; round < 3; ++round) {
      for (size_t i = first; i < times.size(); ++i)
        times[i] = std::min(times[i], best_us(1, [&] { section.unpack_image(i - first); }));
    }
  }
  std::ranges::sort(times);
  std::printf("unpack and verify a kernel: %.0f µs, at worst %.0f µs\n", times.at(times.size() / 2),
              times.back());
}

}  // namespace
}  // namespace pyhip_aot::runtime

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: package_benchmark PKG");
  pyhip_aot::runtime::time_reading(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
