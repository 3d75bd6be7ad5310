// AMD GPUs, through HIP's module API. No HIP header is needed: the few layouts are spelt out here.
#include <elf.h>

#include <array>
#include <cstring>

#include "runtime/drivers/gpu_drivers.h"
#include "runtime/drivers/library.h"

namespace pyhip_aot::runtime {
namespace {

constexpr int kErrorNoDevice = 100;
constexpr int kAttributeCuCount = 63;

// Where hipDeviceProp_t keeps gcnArchName. The unversioned function has ROCm 5's layout for ever.
constexpr size_t kArchOffsetR0600 = 1160;
constexpr size_t kArchOffsetRocm5 = 396;
constexpr size_t kPropertyTextBytes = 256;

struct HipApi {
  template <class... Arguments>
  using Function = DriverFunction<Arguments...>;

  Library library = Library::hip();
  const char* (*error_name)(int) = library.required<const char*(int)>("hipGetErrorName");
  Function<unsigned> init{library, "hipInit"};
  Function<int*> runtime_version{library, "hipRuntimeGetVersion"};
  Function<int*> device_count{library, "hipGetDeviceCount"};
  Function<int*, int, int> attribute{library, "hipDeviceGetAttribute"};
  bool has_r0600 = library.optional<void()>("hipGetDevicePropertiesR0600") != nullptr;
  Function<void*, int> properties{
      library, has_r0600 ? "hipGetDevicePropertiesR0600" : "hipGetDeviceProperties"};
  Function<int*> get_device{library, "hipGetDevice"};
  Function<int> set_device{library, "hipSetDevice"};
  Function<int*> exchange_capture_mode{library, "hipThreadExchangeStreamCaptureMode"};
  Function<void**, const void*> load_module{library, "hipModuleLoadData"};
  Function<void*> unload_module{library, "hipModuleUnload"};
  Function<void**, void*, const char*> get_function{library, "hipModuleGetFunction"};
  Function<void*, int, size_t, void*> memset{library, "hipMemsetAsync"};
  Function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
           void**, void**>
      launch{library, "hipModuleLaunchKernel"};
};

// Only templates are packed as bundles, and they are always built as version 5.
int code_object_version(std::span<const std::byte> code) {
  const bool is_bare =
      code.size() > EI_ABIVERSION && std::memcmp(code.data(), ELFMAG, SELFMAG) == 0;
  return is_bare ? static_cast<int>(code[EI_ABIVERSION]) + 2 : 5;
}

class HipDriver final : public Driver {
 public:
  explicit HipDriver(int ordinal) : ordinal_(ordinal) {
    int count = 0;
    int status = hip_.init(0);
    if (status == 0) status = hip_.device_count(&count);
    if (status != 0 || ordinal >= count) {
      fail(PYHIP_AOT_MISSING_DRIVER, "there is no hip:", ordinal, ": HIP finds ", count,
           " devices (", hip_.error_name(status != 0 ? status : kErrorNoDevice),
           "); check `rocminfo`, access to /dev/kfd and HIP_VISIBLE_DEVICES");
    }
    alignas(8) std::array<char, 4096> properties = {};
    call(hip_.properties, properties.data(), ordinal);
    const auto text_at = [&](size_t offset) {
      return std::string(&properties[offset], strnlen(&properties[offset], kPropertyTextBytes));
    };
    info_.name = text_at(0);
    info_.target_id = text_at(hip_.has_r0600 ? kArchOffsetR0600 : kArchOffsetRocm5);
    call(hip_.attribute, &info_.cus, kAttributeCuCount, ordinal);
    int version = 0;
    call(hip_.runtime_version, &version);
    info_.driver = concat("HIP ", version / 10'000'000, ".", version / 100'000 % 100);
  }

  const DeviceInfo& info() const override { return info_; }

  // A module belongs to the device that was current when it was loaded.
  Context enter() override {
    int current = 0;
    call(hip_.get_device, &current);
    if (current == ordinal_) return {};
    call(hip_.set_device, ordinal_);
    return {.restore = current};
  }

  void leave(const Context& context) override {
    if (const int status = hip_.set_device(context.restore); status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, "cannot switch back to hip:", context.restore, " (",
           hip_.error_name(status), "), so hip:", ordinal_,
           " is still current; what was launched stays enqueued");
    }
  }

  LoadedKernel load(const KernelImage& image, void* /*stream*/) override {
    const RelaxedCapture relaxed(hip_.exchange_capture_mode);
    LoadedKernel kernel;
    int status = hip_.load_module(&kernel.module, image.code.data());
    if (status == 0) {
      status = hip_.get_function(&kernel.function, kernel.module, image.symbol);
      if (status == 0) return kernel;
      hip_.unload_module(kernel.module);
    }
    fail(PYHIP_AOT_DRIVER_ERROR, info_.driver, " refuses ", image.symbol, " (",
         hip_.error_name(status), "), built by ", image.compiler, " as code object version ",
         code_object_version(image.code), "; use a ROCm that supports ", info_.target_id);
  }

  void unload(const LoadedKernel& kernel, const Context& /*context*/) noexcept override {
    const RelaxedCapture relaxed(hip_.exchange_capture_mode);
    int current = ordinal_;
    hip_.get_device(&current);
    if (current != ordinal_) hip_.set_device(ordinal_);
    hip_.unload_module(kernel.module);
    if (current != ordinal_) hip_.set_device(current);
  }

  void launch(const KernelLaunch& launch, void* stream) override {
    size_t size = launch.arguments.size();
    // NOLINTBEGIN(performance-no-int-to-ptr): HIP_LAUNCH_PARAM_BUFFER_POINTER, _SIZE and _END
    std::array<void*, 5> extra = {reinterpret_cast<void*>(1), launch.arguments.data(),
                                  reinterpret_cast<void*>(2), &size, reinterpret_cast<void*>(3)};
    // NOLINTEND(performance-no-int-to-ptr)
    const int status =
        hip_.launch(launch.function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads,
                    1, 1, launch.dynamic_shared_bytes, stream, nullptr, extra.data());
    if (status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, "HIP cannot launch ", launch.symbol, " (",
           hip_.error_name(status), "); check that the stream belongs to hip:", ordinal_);
    }
  }

  void fill(void* address, uint8_t value, uint64_t bytes, void* stream) override {
    call(hip_.memset, address, value, bytes, stream);
  }

 private:
  template <class Function, class... Arguments>
  void call(const Function& function, Arguments... arguments) const {
    if (const int status = function(arguments...); status != 0) {
      fail(PYHIP_AOT_DRIVER_ERROR, function.name(), " failed on hip:", ordinal_, " with ",
           hip_.error_name(status));
    }
  }

  HipApi hip_;
  int ordinal_;
  DeviceInfo info_;
};

}  // namespace

std::unique_ptr<Driver> open_hip(int ordinal) { return std::make_unique<HipDriver>(ordinal); }

}  // namespace pyhip_aot::runtime
