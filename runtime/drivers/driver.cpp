// Opens a driver by its device name.
#include "runtime/drivers/driver.h"

#include <charconv>

#include "runtime/drivers/gpu_drivers.h"
#include "runtime/drivers/library.h"

namespace pyhip_aot::runtime {
namespace {

// Stands for a target that is not at hand, so that selections for it can be looked at.
class AbsentDevice final : public Driver {
 public:
  explicit AbsentDevice(std::string_view target)
      : info_{.name = "no device", .target_id = std::string(target), .driver = "none"} {}

  const DeviceInfo& info() const override { return info_; }
  LoadedKernel load(const KernelImage& /*image*/, void* /*stream*/) override { refuse(); }
  void unload(const LoadedKernel& /*kernel*/, const Context& /*context*/) noexcept override {}
  void launch(const KernelLaunch& /*launch*/, void* /*stream*/) override { refuse(); }
  void fill(void* /*address*/, uint8_t /*value*/, uint64_t /*bytes*/, void* /*stream*/) override {
    refuse();
  }

 private:
  [[noreturn]] void refuse() const {
    fail(PYHIP_AOT_MISSING_DRIVER, "target:", info_.target_id,
         " only selects; open hip:N, cuda:N or sim:TARGET to launch");
  }

  DeviceInfo info_;
};

std::unique_ptr<Driver> open_simulator(std::string_view target) {
  const Library library(
      "libpyhip_aot_sim.so", {"libpyhip_aot_sim.so"},
      "add the folder that holds it to LD_LIBRARY_PATH or the program's run path");
  auto* open = library.required<SimulatorEntry>(kSimulatorEntry);
  return std::unique_ptr<Driver>(open(std::string(target).c_str()));
}

std::unique_ptr<Driver> open_first_gpu() {
  std::string reasons;
  for (const auto open : {open_hip, open_cuda}) {
    try {
      return open(0);
    } catch (const Error& error) {
      reasons += concat(open == open_hip ? " HIP: " : " CUDA: ", error.what(), ".");
    }
  }
  fail(PYHIP_AOT_MISSING_DRIVER, "no GPU was found; sim:gfx950 runs without one.", reasons);
}

}  // namespace

std::unique_ptr<Driver> open_driver(std::string_view name) {
  if (name.empty()) return open_first_gpu();
  const size_t colon = name.find(':');
  const std::string_view kind = name.substr(0, colon);
  const std::string_view rest = colon == name.npos ? "" : name.substr(colon + 1);
  if (kind == "sim" && !rest.empty()) return open_simulator(rest);
  if (kind == "target" && !rest.empty()) return std::make_unique<AbsentDevice>(rest);

  int ordinal = -1;
  if (std::from_chars(rest.begin(), rest.end(), ordinal).ptr == rest.end() && ordinal >= 0) {
    if (kind == "hip") return open_hip(ordinal);
    if (kind == "cuda") return open_cuda(ordinal);
  }
  fail(PYHIP_AOT_INVALID_ARGUMENT, name,
       " is not a device; write hip:N, cuda:N or sim:TARGET, as `pyhip-aot devices` lists them");
}

}  // namespace pyhip_aot::runtime
